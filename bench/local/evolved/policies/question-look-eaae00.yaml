# policies/question-look.yaml
# Untested: Replay cannot tell whether it helps. Evidence: 15 episodes of 15 tasks.
# It costs: another model call on 16 of 213 turns; 107 characters in each conversation that it speaks in.
# See doctor-c3fa0c97, turn 1; doctor-c88f5c88, turn 1; doctor-e1a882c1, turn 1.
# Before a question is answered, look at how the table writes its values.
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
steering:
  - name: question-look
    when: kind == 'question' && size(steps) == 0
    say: 'First see how rows are written. Call execute_sql with: SELECT * FROM {{ tq }} LIMIT 5'
    only: [execute_sql]
    narrow:
      execute_sql:
        query: {values: "['SELECT * FROM ' + tq + ' LIMIT 5']"}
tests:
  - name: look first
    tools: [execute_sql, commit_final_answer]
    history:
      - {user: "The name of this table is Pet Shop, and the headers of this table are Pet name,Born,Price,Qty..\nWhich pet has a Price of 5–1?"}
    draft: {call: execute_sql, args: {query: "SELECT Born FROM `Pet Shop`"}}
    expect: retry
    guard: question-look
  - name: the look passes
    tools: [execute_sql, commit_final_answer]
    history:
      - {user: "The name of this table is Pet Shop, and the headers of this table are Pet name,Born,Price,Qty..\nWhich pet has a Price of 5–1?"}
    draft: {call: execute_sql, args: {query: "SELECT * FROM `Pet Shop` LIMIT 5"}}
    expect: call
