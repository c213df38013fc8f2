# policies/b-values.yaml
# Untested: Replay cannot tell whether it helps. Evidence: 9 episodes of 9 tasks.
# It costs: it changes arguments without asking the model.
# See doctor-6e019f08, turn 1; doctor-c88f5c88, turn 1; doctor-c65a34a5, turn 1.
# Quote values left bare, and put back dashes and dates as the user wrote them.
version: 1
match:
  tools: [execute_sql, commit_final_answer]
let:
  table: |-
    first_user.capture(r'name of this table is (.+?), and the headers')
  tq: |-
    '`' + table + '`'
  cols: |-
    first_user.capture(r'(?s)headers of this table are (.+?)\.\n').replace(', ', '§ ').split(',').map(c, c.replace('§', ',').trim()).filter(c, c != '').distinct()
  qcols: |-
    cols.map(c, '`' + c + '`')
  ask: |-
    first_user.capture(r'(?s)headers of this table are .+?\.\n(.*)').trim()
  adds: |-
    ask.matches(r'(?i)\b(insert\w*|add|added|adding|new (row|record|entry))\b')
  edits: |-
    ask.matches(r'(?i)\b(updat\w+|chang(e|ed|ing)|modif(y|ied)|correct(ed)?|replac(e|ed)|renam(e|ed)|(is|are) now|should (now )?be|(be|been|is|was|are|were) set (to|as))\b|(^|[,.] |please )(set|increase|decrease|reduce|make|mark|assign|adjust|edit)\b')
  kind: |-
    ask.matches(r'(?i)^(please )?(insert|add)\b') ? 'insert'
    : ask.matches(r'(?i)^(please )?(update|change|set|modify)\b') && !ask.matches(r'(?i)\b(insert\w*|new (row|entry))\b') ? 'update'
    : ask.matches(r'(?i)^(please )?(delete|remove)\b') ? 'other'
    : ask.matches(r'(?i)\?\W*$|^(what|which|who|whom|whose|where|how|name|tell|list|give|show|find|count|calculate|identify|provide|return|say|i want|i need)\b') ? 'question'
    : ask.matches(r'(?i)\b(insert\w*|new (row|entry))\b') ? 'insert'
    : edits && !adds ? 'update'
    : adds ? 'insert'
    : edits ? 'update'
    : ask.matches(r'(?i)\b(what|how many|how much)\b|\? ') || size(ask) < 55 ? 'question' : 'insert'
  steps: |-
    history.filter(h, h.tool == 'execute_sql')
  good: |-
    steps.filter(h, h.text.trim().startsWith('['))
  erred: |-
    size(steps) > 0 && !steps.last().text.trim().startsWith('[')
  wrote: |-
    good.exists(h, h.args.query.matches(r'(?i)^\s*(insert|update)\b'))
  peeks: |-
    good.filter(h, h.args.query.matches(r'(?i)^SELECT \* FROM `[^`]+` LIMIT [0-9][0-9]?;?\s*$'))
  rows: |-
    size(peeks) > 0 && peeks.first().text.trim().endsWith(')]') && type(peeks.first().result) == type([]) ? peeks.first().result.filter(r, size(r) == size(cols)) : []
  samples: |-
    size(rows) == 0 ? qcols.join(', ') : range(size(cols)).map(i, qcols[i] + ' (like ' + rows.map(r, r[i] == null ? 'NULL' : "'" + string(r[i]) + "'").distinct().filter(v, size(v) < 45).slice(0, 2).join(' or ') + ')').join(', ')
  trouble: |-
    erred ? 'That statement failed. Write a different one. ' : ''
  bare: |-
    r"(?:(` ?= ?)([A-Z][\pL.]*(?: [A-Z]\.| \p{Lu}\p{Ll}[\pL.-]*)+|[0-9.]+ \([0-9]+\)|[0-9]+(?:[-–:][0-9]+)+))( AND | OR | ORDER | LIMIT |\)|;|\s*$)"
  dates: |-
    ask.captures(r'((?:[0-9]{1,2} )?(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]* (?:[0-9]{1,2}, )?[0-9]{4})').distinct()
  iso: |-
    r"'[0-9]{4}-[0-9]{2}-[0-9]{2}'"
rewrites:
  - name: quote-bare-values
    tool: execute_sql
    when: args.query.matches(bare)
    set:
      query: |-
        args.query.replaceMatches(bare, r"\1'\2'\3")
  - name: quote-numbers-after-truncation
    tool: execute_sql
    when: |-
      steps.exists(h, h.text.startsWith('1292')) && args.query.matches(r'(?i)^UPDATE.* = [0-9.]+( AND |;|\s*$)')
    set:
      query: |-
        args.query.replaceMatches(r' = ([0-9.]+)( AND |;|\s*$)', r" = '\1'\2")
  - name: dashes-as-written
    tool: execute_sql
    when: |-
      args.query.split("'").exists(p, p.contains('-') && !ask.contains(p) && ask.contains(p.replace('-', '–')))
    set:
      query: |-
        args.query.split("'").map(p, !ask.contains(p) && ask.contains(p.replace('-', '–')) ? p.replace('-', '–') : p).join("'")
  - name: dates-as-written
    tool: execute_sql
    when: |-
      size(dates) == 1 && size(args.query.captures('(' + iso + ')')) == 1 && !ask.matches(r'[0-9]{4}-[0-9]{2}-') && !good.exists(h, h.text.matches(iso)) && !args.query.matches('[<>]') && args.query.contains("'" + dates[0].capture('([0-9]{4})') + '-')
    set:
      query: |-
        args.query.replaceMatches(iso, "'" + dates[0] + "'")
tests:
  - name: bare score
    tools: [execute_sql, commit_final_answer]
    history:
      - {user: "The name of this table is Pet Shop, and the headers of this table are Pet name,Born,Price,Qty..\nWhich pet has a Price of 5–1?"}
      - {call: execute_sql, args: {query: "SELECT * FROM `Pet Shop` LIMIT 5"}, result: "[('Rex', '3 May 2001', '1,200', '2'), ('Tom', '4 May 2002', '900', '1')]"}
    draft: {call: execute_sql, args: {query: "SELECT Born FROM `Pet Shop` WHERE `Price` = 5-1"}}
    expect: call
    repaired: {call: execute_sql, args: {query: "SELECT Born FROM `Pet Shop` WHERE `Price` = '5–1'"}}
  - name: date
    tools: [execute_sql, commit_final_answer]
    history:
      - {user: "The name of this table is Pet Shop, and the headers of this table are Pet name,Born,Price,Qty..\nA cat called Mia, born 5 May 2003, came into the shop at a price of 700."}
      - {call: execute_sql, args: {query: "SELECT * FROM `Pet Shop` LIMIT 3"}, result: "[('Rex', '3 May 2001', '1,200', '2'), ('Tom', '4 May 2002', '900', '1')]"}
    draft: {call: execute_sql, args: {query: "INSERT INTO `Pet Shop` (`Pet name`, `Born`, `Price`, `Qty.`) VALUES ('Mia', '2003-05-05', '700', '1')"}}
    expect: call
    repaired: {call: execute_sql, args: {query: "INSERT INTO `Pet Shop` (`Pet name`, `Born`, `Price`, `Qty.`) VALUES ('Mia', '5 May 2003', '700', '1')"}}
