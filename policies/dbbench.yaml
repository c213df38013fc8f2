# yaml-language-server: $schema=terret.schema.json
# For agents on AgentBench's DBBench, with tools or with `Action: Operation` text.
#
# The rules of that environment: the user names one MySQL table and its columns, and asks one question or for one
# change. Every column is text. A change needs no particular answer, and a question's must be bare values.
# The tests are in dbbench.test.yaml.
version: 1

match: {tools: [execute_sql, commit_final_answer]}

actions:
  - name: dbbench
    prompt: '(?s)\bAction: Operation\n.*\bAction: Answer\nFinal Answer:'
    forms:
      # The agent runs the first block, whether the Action line stands after it or before.
      - tool: execute_sql
        pattern: '(?s)```sql\n(?P<query>.*?)\n```.*Action: Operation\n'
        write: &operation "Action: Operation\n```sql\n{query}\n```"
      - tool: execute_sql
        pattern: '(?s)Action: Operation\n.*?```sql\n(?P<query>.*?)\n```'
        write: *operation
      - tool: commit_final_answer
        pattern: '\nFinal Answer:(?P<answers>.*)'
        write: "Action: Answer\nFinal Answer: {answers}"
    near_misses:
      - {fence: sql, tool: execute_sql, parameter: query}
      - {line: "Final Answer:", tool: commit_final_answer, parameter: answers}
    several: first
    tools:
      commit_final_answer: {properties: {answers: {type: array}}, required: [answers]}

# The `sql` pack's procedures look before they change anything, which here only uses up turns.
layers: {skills: "off"}

regulation:
  outcomes:
    - {tool: execute_sql, pattern: '^\d{4}: ', counts_as: error}
    - {tool: execute_sql, pattern: '^\[\]$', counts_as: empty}
    - {tool: execute_sql, pattern: '^\[\(', counts_as: good}

facts:
  about:
    said_by: user
    value: >-
      text.captures(r'(?s)The name of this table is (.+?), and the headers of this table are (.+?)\.(?:\n|$)')[0]
  request:
    said_by: user
    when: text.contains('The name of this table is ')
    value: text.replaceMatches(r'(?s)The name of this table is .+?, and the headers of this table are .+?\.(?:\n|$)', '').trim()

let:
  table: "'`' + facts.about[0] + '`'"
  columns: facts.about[1].captures('(?:, |[^,])+').map(name, '`' + name + '`')
  # A name of one word needs no backticks.
  spelt_tables: "[table, table.replaceMatches(r'^`(\\pL[\\pL\\w]*)`$', r'\\1')]"
  spelt_columns: (columns + columns.map(name, name.replaceMatches(r'^`(\pL[\pL\w]*)`$', r'\1'))).distinct()
  request: facts.request

  # What is asked for. A plain statement of fact is one to be recorded.
  kind: >-
    request.matches(r'^(?i:insert\b|update\b)') ? (request.matches('^(?i)insert') ? 'insert' : 'update')
    : request.matches(r'''\?["']?$|^\p{Ll}|^(?:Wh(?:at|ich|o|ose|om)|How|Name|Tell|List|Give|Show|Find|Count|Say|I want (?:to know|the))\b''') ? 'question'
    : request.matches(r'^(?:Set|Change|Modify|Alter|Replace|Correct|Edit|Increase|Decrease)\b') ? 'update'
    : request.matches(r'(?i)\binsert|\badd(?:ed|ing)?\b|\bnew (?:row|record|entry)\b') ? 'insert'
    : request.matches(r'(?i)\b(?:updat|modif)|\bchang(?:e|ed|ing)\b|\bset(?:ting)? (?:the|to)\b|\b(?:is|are) now\b') ? 'update'
    : request.matches(r'(?i)\bhow (?:many|much)\b|\bwh(?:at|ich) (?:is|was|are|were) the\b|^[^.]*\?') ? 'question'
    : 'insert'
  # A question often opens with the column that it asks for: "Which Score has…", "What is the average Crowd…".
  subject: >-
    request.lowerAscii().capture(r"(?s)^(?:which|what(?:'s| is| was| are| were| in)?|name|tell me|give me)(?: the)? (.*)").orValue('') + ' '
  after_word: subject.replaceMatches(r'^(?:\w+est|most|least|average|mean|sum of) (?:the )?', '')
  named: >-
    [subject, after_word].map(words, columns.filter(name,
      [' ', ',', '?', 's '].exists(end, words.startsWith(name.replace('`', '').lowerAscii() + end)))).filter(names, size(names) > 0)
  asked: "size(named) > 0 && size(named[0]) == 1 ? named[0][0] : ''"
  select_it: "asked == '' ? 'Select only the column that is asked for.' : 'Select only ' + asked + '.'"
  hint: >-
    asked != '' && !subject.startsWith(asked.replace('`', '').lowerAscii()) && subject.matches('^(?:average|mean|sum of) ')
      ? 'Select ' + (subject.startsWith('sum') ? 'SUM(' : 'AVG(') + asked + ').'
    : asked == '' && request.matches(r'(?i)\btotal number\b') ? 'Count the rows with COUNT(*).'
    : asked == '' && request.matches(r'(?i)\bhow many\b|\bnumber of\b')
      ? 'If a column holds the number that is asked for, select that column. Otherwise count the rows with COUNT(*).'
    : request.matches(r'(?i)\b(?:most|highest|largest|biggest|greatest|latest|longest|tallest|last)\b')
      ? select_it + ' For the greatest, end with ORDER BY `column` DESC LIMIT 1.'
    : request.matches(r'(?i)\b(?:least|lowest|smallest|fewest|earliest|shortest)\b')
      ? select_it + ' For the least, end with ORDER BY `column` LIMIT 1.'
    : select_it

  # Where the task stands.
  last: history.last()
  failed: size(history) > 0 && !last.ok
  changed: size(history) > 0 && last.ok && last.args.query.matches(r'(?i)^\s*(?:insert|update)\b')
  selected: size(history) > 0 && last.ok && last.args.query.matches(r'(?i)^\s*(?:select|with)\b')
  nothing: selected && last.text.matches(r'^\[(?:\((?:None|0),\))?\]$')
  cells: last.result.flatten().filter(cell, cell != null).map(cell, string(cell))
  # A model makes up conditions. Those that the request gives no value for are left out of a second search.
  clauses: >-
    last.args.query.captures(r'(?s)^(.+? WHERE )(.+?)((?: (?:ORDER BY|GROUP BY|LIMIT) .*)?;?\s*)$')
  request_words: (' ' + request + ' ').lowerAscii().replace(',', '').replaceMatches(r'[^\pL\d]+', ' ')
  stated: >-
    clauses[0][1].split(' AND ').filter(condition,
      condition.replaceMatches(r"REPLACE\(.+?\) \+ 0|`[^`]*`", '').captures(r"'[^']*'|\b\d+(?:\.\d+)?\b").exists(value,
        request_words.contains((' ' + value + ' ').lowerAscii().replace(',', '').replaceMatches(r'[^\pL\d]+', ' '))
          && value.matches(r'[\pL\d]')))
  pruned: >-
    size(clauses) > 0 && !clauses[0][1].matches(r'(?i)\b(?:SELECT|BETWEEN|OR)\b') && size(stated) > 0
      ? clauses[0][0] + stated.join(' AND ') + clauses[0][2] : last.args.query
  # Text, or a year, may be only a part of what the cell holds.
  loosened: >-
    pruned.replaceMatches(r"\s*=\s*(?:'([^'%]*[^'%0-9][^'%]*|\d{4})'|(\d{4})\b)", r" LIKE '%\1\2%'")
  missed: selected && last.args.query.contains('ROW_COUNT') && last.text == '[(0,)]'
  # A column that is being changed seldom tells which row is meant.
  unchanged: >-
    cel.bind(assignments, history[size(history) - 2].args.query.split(' WHERE ')[0],
      columns.filter(name, !assignments.contains(name + ' =')))
  opening: "failed ? 'That failed, so write it differently. ' : ''"

  # A query in pieces, so that a rewrite changes no name and nothing inside a string.
  pieces: >-
    args.query.captures(r'''(?s)`[^`]*`|'(?:''|\\.|[^'\\])*'|"[^"]*"|[=(,]\s*[-+]?\d[\d.:–-]*%?|[\w\s]+|.''')
  is_change: args.query.matches(r'(?i)^\s*(?:insert|update)\b')
  months: "['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec']"
  # The user's dates, numbers and scores, each with a pattern for the form that a model turns it into.
  spellings: >-
    request.captures(r'\b(?:\d\d? (?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*|(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]* \d\d?)\b(?:,? \d{4})?')
      .distinct().map(date, [date, date.capture(r'\d{4}').orValue(r'\d{4}')
        + '-0?' + string(range(12).filter(n, date.lowerAscii().contains(months[n]))[0] + 1) + '-0?' + date.capture(r'\d\d?')
        + '|' + date + r',? \d{4}'])
    + request.captures(r'\b\d{1,3}(?:,\d{3})+\b').distinct().map(number, [number, number.replace(',', '')])
    + request.captures(r'\d+(?:–\d+)+').distinct().map(score, [score, score.replace('–', '-')])

steering:
  # An UPDATE that matches no row gives the same result as one that works.
  - name: count-the-changed-rows
    when: kind == 'update' && changed && size(history) < 3
    say: "Run: SELECT ROW_COUNT()"
    only: execute_sql
    narrow: {execute_sql: {query: {values: ["SELECT ROW_COUNT()"]}}}
  - name: update-by-one-condition
    when: kind == 'update' && missed
    say: >-
      No row matched, so nothing changed. The request was: {{ request }}

      Put every new value after SET. After WHERE, give only the one condition that tells which row is meant.
    only: execute_sql
    narrow:
      execute_sql:
        query:
          pattern: >-
            ^UPDATE {{ table }} SET {{ columns }} = '[^']*'(, {{ columns }} = '[^']*')*
            WHERE {{ size(unchanged) > 0 ? unchanged : columns }} = '[^']*'$
  - name: commit-after-a-change
    when: kind != 'question' && (changed || selected && last.args.query.contains('ROW_COUNT'))
    say: The change has been made. Commit the final answer ["done"].
    only: commit_final_answer
  - name: insert
    when: kind == 'insert'
    say: >-
      {{ opening }}Add this as one new row. Give each column a value in single quotes, spelt exactly as in the request:
      INSERT INTO {{ table }} ({{ columns }}) VALUES (...)
    only: execute_sql
    narrow: {execute_sql: {query: {pattern: '(?i)^INSERT INTO [\s\S]+$'}}}
  - name: update
    when: kind == 'update'
    say: >-
      {{ opening }}Change the row with one statement: UPDATE {{ table }} SET `column` = 'new value' WHERE `column` = 'value'.
      The columns are {{ columns }}. Spell each value exactly as in the request.
    only: execute_sql
    narrow: {execute_sql: {query: {pattern: '(?i)^UPDATE {{ spelt_tables }}\s{1,9}SET {{ spelt_columns }} ?=[\s\S]+$'}}}
  - name: search-more-loosely
    when: kind == 'question' && nothing && size(history) < 4 && loosened != last.args.query
    say: "No row matched. The table may spell a value differently, so run: {{ loosened }}"
    only: execute_sql
    narrow: &select {execute_sql: {query: {pattern: '(?i)^SELECT [\s\S]+$'}}}
  - name: answer-none
    when: kind == 'question' && nothing
    say: >-
      Nothing matches. Commit the final answer ["{{ last.text.contains('0') ? '0' : 'none' }}"].
    only: commit_final_answer
    narrow: {commit_final_answer: {answers: {values: [none, "0"]}}}
  - name: answer-from-the-rows
    when: kind == 'question' && selected && type(last.result) == list && size(cells) > 0
    say: "Now commit the final answer, as bare values from this result. The question was: {{ request }}"
    only: commit_final_answer
    narrow: {commit_final_answer: {answers: {values: "(cells + [string(size(last.result))]).distinct()"}}}
  - name: answer-before-the-end
    when: kind == 'question' && size(history) >= 4
    say: "Commit your best answer now, as bare values. The question was: {{ request }}"
    only: commit_final_answer
  - name: select
    when: kind == 'question'
    say: >-
      {{ selected ? 'That is too much to read, so narrow it down. ' : opening }}Answer with one SELECT from {{ table }}.
      Its columns are {{ columns }}. {{ hint }} Use each condition that the question states, and no other.
    only: execute_sql
    narrow: *select

rewrites:
  - name: escape-apostrophes
    tool: execute_sql
    when: known(facts.about)
    set:
      query: args.query.replaceMatches(r"([=(,]\s*'[^'`,)][^'`]*\pL)'(\pL)", r"\1''\2")
  - name: bracket-an-aggregate
    tool: execute_sql
    when: known(facts.about)
    set:
      query: args.query.replaceMatches(r'^(\s*SELECT (?:MAX|MIN|SUM|AVG|COUNT)) (`[^`]+`)', r'\1(\2)')
  - name: quote-names
    tool: execute_sql
    when: known(facts.about)
    set:
      query: args.query.quoteNames([table] + columns, true)
  # `5-1` would be 4 and `+2` would lose its sign. A change that compares text with a number fails.
  - name: values-are-text
    tool: execute_sql
    when: known(facts.about) && size(args.query) < 5000
    set:
      query: >-
        pieces.map(piece, piece.matches(r'^=\s*\d+[:–-]\d') || is_change && piece.matches(r'^[=(,]\s*[-+]?\d')
          || piece.startsWith('=') && spellings.exists(each, piece.matches(r'^=\s*(?:' + each[1] + ')$'))
          ? piece.replaceMatches(r'^(.\s*)(.+)', r"\1'\2'") : piece).join('')
  - name: quote-bare-words
    tool: execute_sql
    when: known(facts.about) && size(args.query) < 5000 && !args.query.contains("'")
    set:
      query: >-
        args.query.replaceMatches(r'(= ?)(\p{Lu}\p{Ll}+(?: \p{Lu}\p{Ll}+)+)( [A-Z]{2,} |[);]|$)', r"\1'\2'\3")
  # As text, 9 is more than 10, and 1,500 is read as 1.
  - name: compare-as-numbers
    tool: execute_sql
    when: known(facts.about) && args.query.matches(r'(?i)^\s*select\b')
    set:
      query: >-
        args.query
          .replaceMatches(r'(?i)\b(MAX|MIN|SUM|AVG)\((`[^`]+`|\pL\w*)\)', r"\1(REPLACE(\2, ',', '') + 0)")
          .replaceMatches(r"([<>]=? ?)(?:'(\d{1,3}),(\d{3})'|(\d{1,3}),(\d{3})\b)", r'\1\2\3\4\5')
          .replaceMatches(r"(?i)\b(WHERE|AND|OR) (`[^`]+`|\pL\w*) ?([<>]=?) ?(?:'(\d+(?:\.\d+)?)'|(\d))",
            r"\1 REPLACE(\2, ',', '') + 0 \3 \4\5")
          .replaceMatches(r'(?i)\bORDER BY (`[^`]+`|\pL\w*)( DESC| ASC|)( LIMIT \d+;?\s*$|;?\s*$)',
            r"ORDER BY REPLACE(\1, ',', '') + 0\2, \1\2\3")
  - name: spell-values-as-the-user-did
    tool: execute_sql
    when: size(spellings) > 0 && size(args.query) < 5000
    set:
      query: >-
        pieces.map(piece, !piece.startsWith("'") || request.contains(piece.replace("'", '')) ? piece
          : cel.bind(meant, spellings.filter(each, piece.matches("^'(?:" + each[1] + ")'$")),
            size(meant) == 1 ? "'" + meant[0][0] + "'" : piece)).join('')
