"""A library in the style of public skills, with messages that should and should not call for one. Model-labelled."""

from terret.policy.library import Library, Skill

DESCRIPTIONS = {
    "rotate-certificate": "Rotate an expiring TLS certificate on a load balancer.",
    "pdf": (
        "Use this skill whenever the user wants to do anything with PDF files: read or extract text and tables, "
        "merge or split documents, rotate pages, add watermarks, fill in forms, encrypt or decrypt, or run OCR on "
        "scans. If the user mentions a .pdf file or asks to produce one, use this skill."
    ),
    "spreadsheets": (
        "Create, edit and analyse spreadsheets (.xlsx, .csv) with formulas, formatting, pivot tables and charts. "
        "Use when the user needs to build a new workbook, clean messy data, or change an existing Excel file."
    ),
    "resolve-merge-conflicts": "Resolve git conflicts after a merge or rebase, keeping both sides' intent.",
    "flaky-tests": "Diagnose tests that fail intermittently or only in CI: ordering, timing and shared state.",
    "slow-sql-queries": "Speed up a slow database query: read the plan with EXPLAIN, add indexes, rewrite joins.",
    "database-migration": "Write and apply a schema migration safely, such as adding a column to a large table.",
    "refund-order": "Refund a customer's order, in full or in part, to the original payment method.",
    "release-notes": "Write release notes or a changelog from the commits since the last tag.",
    "docker-images": "Build small, cacheable Docker images with multi-stage Dockerfiles.",
    "frontend-design": (
        "Create polished web interfaces. Use when the user asks to build components, pages, dashboards or "
        "applications in React, HTML or CSS, or to improve the look of a website."
    ),
    "facturas": "Emitir y anular las facturas de un cliente, con los impuestos que correspondan.",
    "rechnungen-mahnen": "Offene Rechnungen prüfen und eine Mahnung an den Kunden schicken.",
    "vozvrat": "Оформить возврат товара и вернуть деньги покупателю.",
    "beifen": "备份数据库并验证备份文件可以恢复。",
    "keihi": "経費の精算を申請し、領収書を添付する。",
    "hwanbul": "고객의 주문을 취소하고 환불을 처리합니다.",
    "jong": "จองห้องประชุมและส่งคำเชิญ",
}
SKILLS = [Skill(name, description, f"Steps for {name}.") for name, description in DESCRIPTIONS.items()]
LIBRARY = Library(SKILLS)

WANTED = {
    "Our TLS certificate is expiring, please rotate it": "rotate-certificate",
    "rotating certificates": "rotate-certificate",
    "Hi! Monitoring paged me last night because the certificate on the shop's load balancer expires on Friday. "
    "I am away until Monday, so could you take care of it and drop a line in the channel?": "rotate-certificate",
    "Summarise report.pdf for me": "pdf",
    "Merge these three PDFs and add a watermark": "pdf",
    "Add a pivot table to the sales workbook": "spreadsheets",
    "I rebased and now git shows conflicts everywhere": "resolve-merge-conflicts",
    "test_login fails about one run in five, only in CI": "flaky-tests",
    "Why is this query so slow?": "slow-sql-queries",
    "We need a migration that adds an email column": "database-migration",
    "I'd like my order refunded, the mug arrived broken": "refund-order",
    "Draft the changelog for this release": "release-notes",
    "My Docker image is 2 GB": "docker-images",
    "Build a React dashboard for our metrics": "frontend-design",
    "Anula la factura 12, por favor": "facturas",
    "Bitte die offene Rechnung anmahnen": "rechnungen-mahnen",
    "Нужно оформить возврат этих товаров": "vozvrat",
    "请帮我把生产数据库备份一下": "beifen",
    "出張の経費を精算したいです": "keihi",
    "주문 취소하고 환불해 주세요": "hwanbul",
    "ช่วยจองห้องประชุมพรุ่งนี้": "jong",
}
UNWANTED = [
    "Is it on a Sunday, the shop's sale?",
    "Rotate the image by 90 degrees",
    "Where is my order?",
    "Write a poem about the last days of summer",
    "Please create a new file for the user",
    "What is the balance on my account, and when does my card expire?",
    "I want to change my flight and add a bag, using my original booking",
    "Read the text of this email and tell me if it is rude",
    "Book a large table for six",
    "thanks, go ahead",
    "¿Cuál es la capital de Perú?",
    "今天天气怎么样",
    "",
]
