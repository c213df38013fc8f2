# policies/a-names.yaml
# Untested: Replay cannot tell whether it helps. Evidence: 31 episodes of 31 tasks.
# It costs: it changes arguments without asking the model.
# See doctor-4bdbee58, turn 1; doctor-6e019f08, turn 1; doctor-cb120d3e, turn 1.
# Spell and quote table and column names as the user gave them, and compare numbers kept as text as numbers.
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
  nums: |-
    size(rows) == 0 ? [] : range(size(cols)).filter(i, rows.all(r, r[i] != null && string(r[i]).matches(r'^-?[0-9]+(,[0-9]{3})*(\.[0-9]+)?$')))
  numpat: |-
    nums.map(i, escapePattern(qcols[i]) + (cols[i].matches(r'^\w+$') ? r'|\b' + cols[i] + r'\b' : '')).join('|')
  whole: |-
    nums.filter(i, rows.all(r, !string(r[i]).contains('.')))
  wholepat: |-
    whole.map(i, escapePattern(qcols[i]) + (cols[i].matches(r'^\w+$') ? '|' + cols[i] : '')).join('|')
rewrites:
  - name: quote-names
    tool: execute_sql
    when: quoteNames(args.query, [tq] + qcols, true) != args.query
    set:
      query: quoteNames(args.query, [tq] + qcols, true)
  - name: whole-number-extremes
    tool: execute_sql
    when: |-
      size(whole) > 0 && args.query.matches(r'^SELECT (MAX|MIN|SUM)\((' + wholepat + r')\)')
    set:
      query: |-
        args.query.replaceMatches(r'^SELECT (MAX|MIN|SUM)\((' + wholepat + r')\)', r"SELECT \1(CAST(REPLACE(\2, ',', '') AS SIGNED))")
  - name: numbers-as-numbers
    tool: execute_sql
    when: |-
      size(nums) > 0 && args.query.startsWith('SELECT') && args.query.matches(r'(ORDER BY |(MAX|MIN|SUM|AVG)\()(' + numpat + r')|(' + numpat + r") ?[<>]=? ?'?-?[0-9]")
    set:
      query: |-
        args.query.replaceMatches(r'(ORDER BY |(?:MAX|MIN|SUM|AVG)\()(' + numpat + ')', r"\1(REPLACE(\2, ',', '') + 0)").replaceMatches('(' + numpat + r")( ?[<>]=? ?'?-?[0-9]+),([0-9]{3})", r'\1\2\3').replaceMatches('(' + numpat + r")( ?[<>]=? ?'?-?[0-9])", r"(REPLACE(\1, ',', '') + 0)\2")
tests:
  - name: names
    tools: [execute_sql, commit_final_answer]
    history:
      - {user: "The name of this table is Pet Shop, and the headers of this table are Pet name,Born,Price,Qty..\nWhich pet has a Price of 5–1?"}
      - {call: execute_sql, args: {query: "SELECT * FROM `Pet Shop` LIMIT 5"}, result: "[('Rex', '3 May 2001', '1,200', '2'), ('Tom', '4 May 2002', '900', '1')]"}
    draft: {call: execute_sql, args: {query: "SELECT Pet_name FROM PetShop"}}
    expect: call
    repaired: {call: execute_sql, args: {query: "SELECT `Pet name` FROM `Pet Shop`"}}
  - name: numbers
    tools: [execute_sql, commit_final_answer]
    history:
      - {user: "The name of this table is Pet Shop, and the headers of this table are Pet name,Born,Price,Qty..\nWhich pet has a Price of 5–1?"}
      - {call: execute_sql, args: {query: "SELECT * FROM `Pet Shop` LIMIT 5"}, result: "[('Rex', '3 May 2001', '1,200', '2'), ('Tom', '4 May 2002', '900', '1')]"}
    draft: {call: execute_sql, args: {query: "SELECT MAX(Price) FROM `Pet Shop` WHERE `Qty.` > 1 ORDER BY Price"}}
    expect: call
    repaired: {call: execute_sql, args: {query: "SELECT MAX(CAST(REPLACE(Price, ',', '') AS SIGNED)) FROM `Pet Shop` WHERE (REPLACE(`Qty.`, ',', '') + 0) > 1 ORDER BY (REPLACE(Price, ',', '') + 0)"}}
