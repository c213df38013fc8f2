# policies/update-flow.yaml
# Untested: Replay cannot tell whether it helps. Evidence: 9 episodes of 9 tasks.
# It costs: another model call on 11 of 213 turns; 1 of 10 successes are steered off their path; 963 characters
# in each conversation that it speaks in.
# See doctor-a17d6ae9, turn 1; doctor-6a56fe0b, turn 1; doctor-89cd2644, turn 1.
# A request to change data means one UPDATE with real column names, and then the end.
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
  anycol: |-
    qcols + cols.filter(c, c.matches(r'^[\pL_][\pL0-9_]*$'))
  anytable: |-
    table.matches(r'^\w+$') ? [tq, table] : [tq]
steering:
  - name: update-done
    when: kind == 'update' && wrote
    say: 'The change is saved ([] means success). Now call commit_final_answer with answers ["done"].'
    only: [commit_final_answer]
  - name: update-recover
    when: kind == 'update' && erred
    say: |-
      That statement failed. Write a different UPDATE of {{ tq }}. The only columns are {{ qcols.join(', ') }}. Put every value in single quotes, numbers too.
    only: [execute_sql]
  - name: update-write
    when: kind == 'update'
    say: |-
      Call execute_sql with one statement: UPDATE {{ tq }} SET `column` = 'new value' WHERE `column` = 'value'
      The only columns are {{ qcols.join(', ') }}. SET every column that the request changes. In WHERE put only what the request says to pick the row. Copy values exactly as the request writes them, in single quotes.
    only: [execute_sql]
    narrow:
      execute_sql:
        query:
          pattern: |-
            ^UPDATE {{ anytable }} SET {{ anycol }} ?= ?(('([^'\\]|''|\\')*'|-?[0-9]+(\.[0-9]+)?)|NULL|{{ anycol }} [-+*/] [0-9.]+)(, {{ anycol }} ?= ?(('([^'\\]|''|\\')*'|-?[0-9]+(\.[0-9]+)?)|NULL|{{ anycol }} [-+*/] [0-9.]+))*( WHERE {{ anycol }}( ?(=|<|>|<=|>=|!=) ?('([^'\\]|''|\\')*'|-?[0-9]+(\.[0-9]+)?)| LIKE ('([^'\\]|''|\\')*'|-?[0-9]+(\.[0-9]+)?)| IN \(('([^'\\]|''|\\')*'|-?[0-9]+(\.[0-9]+)?)(, ('([^'\\]|''|\\')*'|-?[0-9]+(\.[0-9]+)?))*\)| BETWEEN ('([^'\\]|''|\\')*'|-?[0-9]+(\.[0-9]+)?) AND ('([^'\\]|''|\\')*'|-?[0-9]+(\.[0-9]+)?))( (AND|OR) {{ anycol }}( ?(=|<|>|<=|>=|!=) ?('([^'\\]|''|\\')*'|-?[0-9]+(\.[0-9]+)?)| LIKE ('([^'\\]|''|\\')*'|-?[0-9]+(\.[0-9]+)?)| IN \(('([^'\\]|''|\\')*'|-?[0-9]+(\.[0-9]+)?)(, ('([^'\\]|''|\\')*'|-?[0-9]+(\.[0-9]+)?))*\)| BETWEEN ('([^'\\]|''|\\')*'|-?[0-9]+(\.[0-9]+)?) AND ('([^'\\]|''|\\')*'|-?[0-9]+(\.[0-9]+)?)))*)?;? ?$
tests:
  - name: a sound update
    tools: [execute_sql, commit_final_answer]
    history:
      - {user: "The name of this table is Pet Shop, and the headers of this table are Pet name,Born,Price,Qty..\nChange the Price of Rex to 5."}
    draft: {call: execute_sql, args: {query: "UPDATE `Pet Shop` SET Price = '5' WHERE `Pet name` = 'Rex'"}}
    expect: call
  - name: a made-up column
    tools: [execute_sql, commit_final_answer]
    history:
      - {user: "The name of this table is Pet Shop, and the headers of this table are Pet name,Born,Price,Qty..\nChange the Price of Rex to 5."}
    draft: {call: execute_sql, args: {query: "UPDATE `Pet Shop` SET Price = '5' WHERE Animal = 'Rex'"}}
    expect: retry
    guard: update-write
  - name: only once
    tools: [execute_sql, commit_final_answer]
    history:
      - {user: "The name of this table is Pet Shop, and the headers of this table are Pet name,Born,Price,Qty..\nChange the Price of Rex to 5."}
      - {call: execute_sql, args: {query: "UPDATE `Pet Shop` SET Price = '5'"}, result: "[]"}
    draft: {call: execute_sql, args: {query: "UPDATE `Pet Shop` SET Price = '5'"}}
    expect: retry
    guard: update-done
