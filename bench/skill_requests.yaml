# A library and requests for `python -m bench.skill_search`. Model-labelled.
# For each skill: its description, then requests in its own words, in other words, and in other languages.
skills:
  rotate-certificate:
    - Rotate an expiring TLS certificate on a load balancer.
    - The TLS certificate expires on Friday, can you rotate it?
    - Browsers say our site is not secure since this morning, the SSL thing ran out
    - Renew the HTTPS cert for shop.example.com
    - Das SSL-Zertifikat läuft nächste Woche ab, bitte erneuern
    - 网站的证书快过期了，帮我换一下
  pdf:
    - "Use this skill whenever the user wants to do anything with PDF files: read or extract text and tables, merge or split documents, rotate pages, add watermarks, fill in forms, encrypt or decrypt, or run OCR on scans. If the user mentions a .pdf file or asks to produce one, use this skill."
    - Merge these three PDFs and add a watermark
    - I scanned a contract and need its text to be searchable
    - Pull pages 4 to 9 out of handbook.pdf
    - Rellena este formulario PDF con mis datos
    - Объедини два pdf-файла в один
  spreadsheets:
    - Create, edit and analyse spreadsheets (.xlsx, .csv) with formulas, formatting, pivot tables and charts. Use when the user needs to build a new workbook, clean messy data, or change an existing Excel file.
    - Add a pivot table to the sales workbook
    - My VLOOKUP in column D returns N/A for half the rows
    - Put the monthly totals in a sheet with a sum under each column
    - Crée un tableau croisé dynamique à partir de ces ventes
    - エクセルで売上のグラフを作って
  slides:
    - Build and edit PowerPoint presentations, with layouts, speaker notes and charts.
    - Build a presentation about our third quarter
    - I need a ten-page pitch deck for investors
    - Turn this outline into something I can show on the projector at the all-hands
    - Erstelle Folien für meinen Vortrag am Montag
    - 발표 자료 슬라이드를 만들어 주세요
  resolve-merge-conflicts:
    - Resolve git conflicts after a merge or rebase, keeping both sides' intent.
    - I rebased and now git shows conflicts everywhere
    - My file is full of <<<<<<< HEAD markers after pulling
    - Two of us changed the same lines and the branches won't combine
    - Tengo conflictos al fusionar mi rama con main
    - 合并分支的时候出现冲突了怎么办
  flaky-tests:
    - "Diagnose tests that fail intermittently or only in CI: ordering, timing and shared state."
    - test_login fails about one run in five, only in CI
    - The suite is green on my laptop and randomly red on Jenkins
    - This spec passes when I rerun it, no idea why
    - Ce test échoue de temps en temps sans raison
    - テストがたまに落ちるので原因を調べて
  slow-sql-queries:
    - "Speed up a slow database query: read the plan with EXPLAIN, add indexes, rewrite joins."
    - Why is this query so slow?
    - This SELECT takes forty seconds on Postgres
    - The orders report does a sequential scan over ten million rows and times out
    - Запрос к базе выполняется очень долго
    - A consulta ao banco de dados está muito lenta
  database-migration:
    - Write and apply a schema migration safely, such as adding a column to a large table.
    - We need a migration that adds an email column
    - Rename a field in the production users table with no downtime
    - Run an ALTER TABLE on a billion rows without locking it
    - Devo aggiungere una colonna a una tabella enorme in produzione
    - 给大表加一个字段，不能停机
  refund-order:
    - Refund a customer's order, in full or in part, to the original payment method.
    - I'd like my order refunded, the mug arrived broken
    - I want my money back for these shoes
    - Please reimburse the buyer for the item that never came
    - Quiero que me devuelvan el dinero de mi pedido
    - Ik wil mijn geld terug voor deze bestelling
  track-shipment:
    - Find where a parcel is and when it will be delivered, from its tracking number.
    - Track my parcel, the number is 1Z999
    - My package still hasn't shown up, where is it?
    - Has the courier left the depot with my box yet?
    - Wo bleibt mein Paket?
    - Kargom nerede, ne zaman gelecek?
  reset-password:
    - Help a user who is locked out to reset their password, after verifying who they are.
    - Please reset my password
    - I can't log in to my account any more
    - Forgot my credentials and the sign-in page keeps rejecting me
    - J'ai oublié mon mot de passe
    - نسيت كلمة المرور ولا أستطيع الدخول
  release-notes:
    - Write release notes or a changelog from the commits since the last tag.
    - Draft the changelog for this release
    - Summarise what's new in version 2.4 for our users
    - List everything we shipped since v1.9 for the announcement
    - Escreva as notas da versão 3.0
    - Напиши список изменений для нового релиза
  docker-images:
    - Build small, cacheable Docker images with multi-stage Dockerfiles.
    - My Docker image is 2 GB
    - Containerise this Flask app
    - The container build reinstalls every dependency each time
    - Mein Container-Image ist viel zu groß
    - 帮我把镜像体积缩小一点
  kubernetes-crashloop:
    - Use when a Kubernetes pod restarts, is stuck pending or is killed for memory.
    - The pod is stuck pending in Kubernetes
    - kubectl shows CrashLoopBackOff for the api deployment
    - Our workers on the cluster keep getting OOMKilled
    - El pod se reinicia constantemente en el clúster
    - Podが再起動を繰り返しています
  incident-postmortem:
    - Write a blameless postmortem after an outage, with a timeline, causes and actions.
    - Write the postmortem for yesterday's outage
    - We were down for two hours on Tuesday and need a write-up of what went wrong
    - Prepare the root cause analysis document for the incident
    - Rédige le compte rendu de la panne d'hier
    - 写一份昨天故障的复盘报告
  expense-claim:
    - File a claim for work expenses, with receipts, under the travel policy.
    - File my expenses from the Berlin trip
    - I paid for a client dinner out of pocket, how do I get reimbursed?
    - The company owes me for a taxi and a hotel night
    - 出張の経費を精算したいです
    - Wie reiche ich meine Reisekosten ein?
  book-meeting:
    - Schedule a meeting, finding a time when everyone is free, and send invitations.
    - Schedule a meeting with Ana and Raj
    - Put half an hour on the calendar with the design team next week
    - Set up a call with legal on Thursday afternoon
    - Organise une réunion avec l'équipe demain
    - Umów spotkanie z zespołem na piątek
  accessibility-audit:
    - "Check a web page against WCAG: contrast, keyboard use, labels and alternative text."
    - Audit the checkout page for accessibility
    - Can blind people use our signup form with a screen reader?
    - Do an a11y pass on the navigation menu
    - Comprueba si la web es accesible para personas con discapacidad
    - Prüfe die Seite auf Barrierefreiheit
  contract-review:
    - Review a legal contract or NDA for risky clauses, such as liability, termination and IP.
    - Review this NDA before I sign
    - Is there anything nasty in the vendor's terms of agreement?
    - Check the indemnity section of this MSA
    - Проверь договор на юридические риски
    - 帮我看看这份合同有没有风险
  change-flight:
    - Move a passenger's booking to another flight or date, and charge the fare difference.
    - Change my flight to Sunday
    - I need to fly home a day earlier than my ticket says
    - Can you rebook me on the evening plane to Denver?
    - Vorrei spostare il mio volo a domani
    - मुझे अपनी फ्लाइट की तारीख बदलनी है
  facturas:
    - Emitir y anular las facturas de un cliente, con los impuestos que correspondan.
    - Anula la factura 12, por favor
    - Hay que cobrarle a Acme el trabajo de marzo con IVA
    - Prepara el recibo fiscal del cliente
    - Issue an invoice to Acme with VAT
    - Stelle dem Kunden eine Rechnung aus
  onboard-employee:
    - "Set up a new hire: accounts, laptop, first-week plan and a buddy."
    - Onboard our new hire, Maya
    - Someone joins the team on Monday, get everything ready for her
    - What should a starter have on day one?
    - Un nouveau salarié arrive lundi, prépare son arrivée
    - 下周有新员工入职，需要准备什么
none:
  - What is the capital of Australia?
  - Rotate the image by 90 degrees
  - Write a limerick about a cat
  - thanks, go ahead
  - "yes"
  - No, the other one.
  - Good morning!
  - How long should I boil an egg?
  - Book a large table for six
  - What's 17% of 2,340?
  - Explain how vaccines work
  - Who won the World Cup in 2010?
  - Recommend a science fiction novel
  - How do I reverse a list in Python?
  - What does the yield keyword do?
  - Rename this variable to something clearer
  - List the files in the current directory
  - Translate "good night" into Italian
  - Why do birds migrate in autumn?
  - How do I resolve a conflict with my sister?
  - My pie crust is never flaky enough
  - I need a birth certificate for my passport application
  - Which muscles contract when I breathe in?
  - My son loves the slide at the playground
  - How fast can a cheetah run?
  - Is it going to rain in Leeds tomorrow?
  - Give me a workout for my back
  - Summarise the plot of Hamlet
  - What's the difference between a stock and a bond?
  - My name is Tom Reed and my user id is tom_reed_4411
  - Can you make it a bit shorter?
  - Continue
  - What time is it in Tokyo?
  - How do aeroplanes stay in the air?
  - Sort these numbers 5, 3, 9, 1
  - Tell me about the Roman Empire
  - Turn off the kitchen lights
  - What is a closure in JavaScript?
  - I'm feeling a bit down today
  - Write a regex that matches a postcode
  - ¿Cuál es la capital de Perú?
  - Dame una receta de paella
  - Wie hoch ist die Zugspitze?
  - Danke, das war alles
  - Raconte-moi une blague
  - Qui a peint la Joconde ?
  - 今天天气怎么样
  - 推荐一部好看的电影
  - おすすめのラーメン屋を教えて
  - Сколько лет живут кошки?
  - Qual é o maior rio do mundo?
  - 안녕하세요, 반갑습니다
