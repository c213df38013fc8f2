# policies/insert-flow.yaml
# Untested: Replay cannot tell whether it helps. Evidence: 15 episodes of 15 tasks.
# It costs: another model call on 67 of 213 turns; 2,011 characters in each conversation that it speaks in.
# See doctor-6e019f08, turn 1; doctor-cdeac67d, turn 1; doctor-3c83747c, turn 1.
# A statement of new facts means one INSERT: see how rows are written, add the row once, and finish.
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
  collist: qcols.join(', ')
steering:
  - name: insert-done
    when: kind == 'insert' && wrote
    say: 'The row is saved ([] means success). Now call commit_final_answer with answers ["done"].'
    only: [commit_final_answer]
  - name: insert-look
    when: kind == 'insert' && size(steps) == 0
    say: 'This is a new row to add. First see how rows are written. Call execute_sql with: SELECT * FROM {{ tq }} LIMIT 3'
    only: [execute_sql]
    narrow:
      execute_sql:
        query: {values: "['SELECT * FROM ' + tq + ' LIMIT 3']"}
  - name: insert-recover
    when: kind == 'insert' && erred && steps.last().text.matches('^(1054|1110)')
    say: 'Write the INSERT without a list of columns, with one quoted value for each column in order: INSERT INTO {{ tq }} VALUES (...)'
    only: [execute_sql]
  - name: insert-write
    when: kind == 'insert'
    say: |-
      {{ trouble }}Columns, with old values that show only the style: {{ samples }}.
      Now add the new row: {{ ask }}
      Copy each value from that request, in single quotes, and write it in the style of its column (capitals, dates, numbers, no extra words). Call execute_sql with {{ size(cols) }} values: INSERT INTO {{ tq }} ({{ collist }}) VALUES (...)
    only: [execute_sql]
    narrow:
      execute_sql:
        query:
          pattern: |-
            ^INSERT INTO {{ tq }} \({{ collist }}\) VALUES \('([^'\\]|''|\\')*'(, '([^'\\]|''|\\')*')*\)(, \('([^'\\]|''|\\')*'(, '([^'\\]|''|\\')*')*\))*;?$
tests:
  - name: look first
    tools: [execute_sql, commit_final_answer]
    history:
      - {user: "The name of this table is Pet Shop, and the headers of this table are Pet name,Born,Price,Qty..\nA cat called Mia, born 5 May 2003, came into the shop at a price of 700."}
    draft: {call: execute_sql, args: {query: "INSERT INTO `Pet Shop` (`Pet name`, `Born`, `Price`, `Qty.`) VALUES ('Mia', '5 May 2003', '700', '1')"}}
    expect: retry
    guard: insert-look
  - name: then insert
    tools: [execute_sql, commit_final_answer]
    history:
      - {user: "The name of this table is Pet Shop, and the headers of this table are Pet name,Born,Price,Qty..\nA cat called Mia, born 5 May 2003, came into the shop at a price of 700."}
      - {call: execute_sql, args: {query: "SELECT * FROM `Pet Shop` LIMIT 3"}, result: "[('Rex', '3 May 2001', '1,200', '2'), ('Tom', '4 May 2002', '900', '1')]"}
    draft: {call: execute_sql, args: {query: "INSERT INTO `Pet Shop` (`Pet name`, `Born`, `Price`, `Qty.`) VALUES ('Mia', '5 May 2003', '700', '1')"}}
    expect: call
    told: "(like 'Rex' or 'Tom')"
  - name: no searching
    tools: [execute_sql, commit_final_answer]
    history:
      - {user: "The name of this table is Pet Shop, and the headers of this table are Pet name,Born,Price,Qty..\nA cat called Mia, born 5 May 2003, came into the shop at a price of 700."}
      - {call: execute_sql, args: {query: "SELECT * FROM `Pet Shop` LIMIT 3"}, result: "[('Rex', '3 May 2001', '1,200', '2'), ('Tom', '4 May 2002', '900', '1')]"}
    draft: {call: execute_sql, args: {query: "SELECT Born FROM `Pet Shop`"}}
    expect: retry
    guard: insert-write
  - name: only once
    tools: [execute_sql, commit_final_answer]
    history:
      - {user: "The name of this table is Pet Shop, and the headers of this table are Pet name,Born,Price,Qty..\nA cat called Mia, born 5 May 2003, came into the shop at a price of 700."}
      - {call: execute_sql, args: {query: "SELECT * FROM `Pet Shop` LIMIT 3"}, result: "[('Rex', '3 May 2001', '1,200', '2'), ('Tom', '4 May 2002', '900', '1')]"}
      - {call: execute_sql, args: {query: "INSERT INTO `Pet Shop` (`Pet name`, `Born`, `Price`, `Qty.`) VALUES ('Mia', '5 May 2003', '700', '1')"}, result: "[]"}
    draft: {call: execute_sql, args: {query: "INSERT INTO `Pet Shop` (`Pet name`, `Born`, `Price`, `Qty.`) VALUES ('Mia', '5 May 2003', '700', '1')"}}
    expect: retry
    guard: insert-done
