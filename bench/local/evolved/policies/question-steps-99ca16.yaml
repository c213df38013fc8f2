# policies/question-steps.yaml
# Untested: Replay cannot tell whether it helps. Evidence: 13 episodes of 13 tasks.
# It costs: another model call on 31 of 213 turns; 525 characters in each conversation that it speaks in.
# See doctor-c3fa0c97, turn 2; doctor-c88f5c88, turn 2; doctor-24de6395, turn 2.
# A question: one simple SELECT, a looser one if nothing matched, then hand in the values before the turns run out.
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
  peeked: |-
    size(steps) == 1 && size(peeks) == 1
  blank: |-
    size(steps) > 0 && steps.last().text.trim() in ['[]', '[(None,)]', '[(0,)]']
  found: |-
    size(steps) > 0 && !erred && !peeked && !blank
  cells: |-
    steps.last().text.trim().endsWith(')]') && type(steps.last().result) == type([]) && steps.last().result.all(r, size(r) == 1 && r[0] != null) ? steps.last().result.map(r, string(r[0])) : []
  hint: |-
    ask.matches(r'(?i)\b(next|after|before|previous|above|below)\b') && !ask.matches(r'(?i)how many|number of|[0-9]') ? 'To find the row next to another, select the wanted column of all rows with no WHERE, and read the list in order.'
    : ask.matches(r'(?i)\b(how many|total number|number of)\b') ? 'To count rows use COUNT(*). If a column already holds the number that is asked for, select that column.'
    : ask.matches(r'(?i)\b(first|earliest|earlier)\b') ? 'Rows are usually in order already, so LIMIT 1 gives the first.'
    : ask.matches(r'(?i)^(who|which)\b.*\b(most|least|highest|lowest|largest|smallest)\b') ? 'For the top or bottom row use ORDER BY and LIMIT 1.' : ''
steering:
  - name: question-write
    when: kind == 'question' && peeked
    say: |-
      Those are only the first rows. Columns: {{ samples }}.
      Question: {{ ask }}
      Call execute_sql with one simple SELECT on {{ tq }} that gives just what is asked. Use only conditions that the question states. Put text in single quotes, written as the table writes it. {{ hint }}
    only: [execute_sql]
    narrow:
      execute_sql:
        query: {pattern: '^SELECT .+$'}
  - name: question-commit-values
    when: kind == 'question' && found && size(cells) > 0 && size(cells) <= 6 && !ask.matches(r'(?i)^(is|was|did|does|were|are|has)\b| or ')
    say: |-
      Now call commit_final_answer with answers [{{ cells.map(c, '"' + c + '"').join(', ') }}]
    only: [commit_final_answer]
  - name: question-commit
    when: kind == 'question' && found
    say: |-
      Question: {{ ask }}
      Call commit_final_answer with only the value or values that answer it, copied exactly from the result, one to an entry.
    only: [commit_final_answer]
  - name: question-loosen
    when: |-
      kind == 'question' && blank && size(steps) < 4 && steps.last().args.query.matches(r"= ?'") && !steps.last().args.query.matches(r'(?i) LIKE |[<>]')
    say: |-
      Nothing matched, so the table may write the value differently. Call execute_sql again, with LIKE '%word%' in place of =, using one key word of each value. Leave out any condition that the question does not state. Question: {{ ask }}
    only: [execute_sql]
  - name: question-nothing
    when: kind == 'question' && blank
    say: |-
      Now call commit_final_answer with answers ["{{ steps.last().text.contains('0') || ask.matches(r'(?i)how many|total number') ? '0' : 'None' }}"]
    only: [commit_final_answer]
  - name: question-last-turn
    when: kind == 'question' && size(steps) >= 5
    say: 'No more queries. Call commit_final_answer with your best short answer to: {{ ask }}'
    only: [commit_final_answer]
  - name: question-read-all
    when: kind == 'question' && erred && size(steps) - size(good) >= 2
    say: 'Read the rows instead. Call execute_sql with: SELECT * FROM {{ tq }} LIMIT 40'
    only: [execute_sql]
    narrow:
      execute_sql:
        query: {values: "['SELECT * FROM ' + tq + ' LIMIT 40']"}
  - name: question-recover
    when: kind == 'question' && erred
    say: |-
      That query failed. Write a simpler SELECT on {{ tq }}, with each value in single quotes. The only columns are {{ qcols.join(', ') }}. Question: {{ ask }}
    only: [execute_sql]
tests:
  - name: a query follows the look
    tools: [execute_sql, commit_final_answer]
    history:
      - {user: "The name of this table is Pet Shop, and the headers of this table are Pet name,Born,Price,Qty..\nWhich pet has a Price of 5–1?"}
      - {call: execute_sql, args: {query: "SELECT * FROM `Pet Shop` LIMIT 5"}, result: "[('Rex', '3 May 2001', '1,200', '2'), ('Tom', '4 May 2002', '900', '1')]"}
    draft: {call: execute_sql, args: {query: "SELECT Born FROM `Pet Shop`"}}
    expect: call
    told: "only the first rows"
  - name: hand in
    tools: [execute_sql, commit_final_answer]
    history:
      - {user: "The name of this table is Pet Shop, and the headers of this table are Pet name,Born,Price,Qty..\nWhich pet has a Price of 5–1?"}
      - {call: execute_sql, args: {query: "SELECT * FROM `Pet Shop` LIMIT 5"}, result: "[('Rex', '3 May 2001', '1,200', '2'), ('Tom', '4 May 2002', '900', '1')]"}
      - {call: execute_sql, args: {query: "SELECT Born FROM `Pet Shop`"}, result: "[('x',)]"}
    draft: {call: execute_sql, args: {query: "SELECT Born FROM `Pet Shop`"}}
    expect: retry
    guard: question-commit-values
  - name: loosen
    tools: [execute_sql, commit_final_answer]
    history:
      - {user: "The name of this table is Pet Shop, and the headers of this table are Pet name,Born,Price,Qty..\nWhich pet has a Price of 5–1?"}
      - {call: execute_sql, args: {query: "SELECT * FROM `Pet Shop` LIMIT 5"}, result: "[('Rex', '3 May 2001', '1,200', '2'), ('Tom', '4 May 2002', '900', '1')]"}
      - {call: execute_sql, args: {query: "SELECT Born FROM `Pet Shop` WHERE Born = 'x'"}, result: "[]"}
    draft: {call: execute_sql, args: {query: "SELECT Born FROM `Pet Shop`"}}
    expect: call
    told: "Nothing matched"
