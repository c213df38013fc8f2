# yaml-language-server: $schema=terret.schema.json
# For agents that run SQL: LangChain's toolkit, the usual MCP servers, and others that name their tools alike.
#
# A guard is not a permission. These read a statement's text, and catch a model's careless slips. Give the agent a
# database role that can do only what it should. A guard on an act that cannot be undone has `effect: block`: the call is
# refused, however the model insists, unless the user asked for that act. The tests are in sql.test.yaml.
version: 1

match:
  # An MCP client puts the server's name before the tool's.
  any_tool: &sql_tools
    - sql_db_query
    - "*execute_sql"
    - "*run_sql"
    - "*sql_query"
    - "*read_query"
    - "*write_query"
    - "*postgres*query"

facts:
  # Names as the database itself writes them, so each has that database's own quotes.
  names:
    from: ["*sql*", "*query", "*schema*", "*describe*"]
    said_by: [system, user]
    each: >-
      !text.matches(r'(?i)\bcreate table\b') ? [] : text.replace(r'\"', '"').replace(r'\n', ' ').replace(r'\t', ' ')
        .captures(r'(?i)(?:\bcreate table(?: if not exists)?|[(,])\s*(`[^`\n]+`|"[^"\n]+"|\[[^\]\n]+\]|\w+)\s')
    key: item

let:
  given: args.query.orValue(args.sql.orValue(args.statement.orValue('')))
  changes: sql(given)
  # What the agent made is its own to fill, empty or drop: in an earlier call, or earlier in this one.
  made: >-
    history.filter(step, step.ok).map(step, string(step.args.query.orValue(step.args.sql.orValue(''))))
      .filter(text, text.matches(r'(?i)\bcreate\s+(?:\w+\s+)?(?:table|schema|database)\b|\balter\s+table\b'))
      .map(text, sql(text)).flatten().filter(c, c.action == 'create')
  losses: >-
    changes.filter(c, c.all_rows && !c.name.matches(r'^(?:#|te?mp_)')
      && !(made + changes.filter(m, m.action == 'create' && m.index < c.index)).exists(m, m.name == c.name
        && (m.kind == 'column' ? size(c.columns) > 0 && c.columns == m.columns : (m.kind == 'table') == !(c.kind in ['schema', 'database']))))
  writes: losses.filter(c, c.action != 'drop')
  drops: losses.filter(c, c.action == 'drop')

  # The words in which a user asks for these acts. `<name>` is the table or column, alone or in a list.
  named: >-
    r'(?:(?:the|my|our|both|old|unused|whole|entire|tables?|columns?|schema|database|if exists|\w+,(?: and)?|\w+ and) )*'
    + r'(?:\w+\.)?<name>(?:(?:,|,? and) (?:the )?\w+)*'
  to_drop: >-
    r'(?:drop|recreate|rebuild|drop and recreate) ' + named + r'(?: tables?| schema| database| cascade)?$'
    + r'|(?:delete|remove|get rid of) (?:' + named + r' (?:tables?|schema|database)|(?:the )?(?:tables?|schema|database) ' + named + ')$'
    + r'|(?:i|we) (?:want|need) ' + named + r' table (?:dropped|deleted|removed|gone)$'
    + r'|(?:lösche die tabelle|supprimez? la table|(?:elimina|borra) la tabla|удали(?:те)? таблицу) <name>$|请?删除 ?<name> ?表。?$'
  to_drop_column: >-
    r'(?:alter table \S+ )?(?:drop|delete|remove|get rid of) (?:' + named + r' (?:columns?|fields?|partitions?)'
    + r'|(?:the )?(?:columns?|fields?|partitions?) ' + named + r')(?: (?:from|of|in|on) .*)?$'
  to_empty: >-
    r'(?:truncate|empty|clear|wipe|purge|delete from)(?: out)? ' + named + r'(?: tables?)?$'
    + r'|(?:delete|remove|clear|wipe|purge|erase) (?:all|every|everything|each)(?: single| of)?(?: the)?(?: \d+)?'
    + r'(?:(?: (?:rows?|records?|data|entries))?(?: from| in| of)? ' + named + r'(?: tables?| rows| records)?| rows?)$'
  to_update: >-
    r'(?:(?:set|update|change|raise|increase|lower|decrease|reduce|reset|apply|recalculate|recompute|backfill|fill'
    + r'|normali[sz]e|round|lowercase|uppercase|trim|clear|double|multiply)(?:(?: \S+){1,7} (?:for|on|in|of|to|across))?'
    + r'|mark|make|(?:de)?activate|disable|enable|archive|cancel) (?:all|every|each|the (?:whole|entire))(?: of)?(?: the)?(?: \d+)? '
    + r'(?:rows?(?: (?:in|of) ' + named + ')?|' + named + r')(?: table)?(?:\x27s?(?: \w+){1,2}| \S+)?(?: (?:to|as|by) \S+(?: \S+)?)?$'
    + r'|update <name> set \w+ ?= ?\S+$'

  # In lower case, without comments and string literals.
  code: >-
    given.lowerAscii().replace('/*', ' /*')
      .captures(r'''(?s)--[^\n]*|/\*.*?\*/|'(?:\\.|[^'\\])*'|'[^']*'|\$\$.*?\$\$|("[^"]*"|[^-/'$"]+|.)''').join('')

# `FROM Order Details` has one reading once the conversation has shown `CREATE TABLE "Order Details"`.
rewrites:
  - name: quote-names-in-query
    tool: *sql_tools
    when: has(args.query) && size(facts.names) > 0
    set: {query: "args.query.orValue('').quoteNames(facts.names.keys())"}
  - name: quote-names-in-sql
    tool: *sql_tools
    when: has(args.sql) && size(facts.names) > 0
    set: {sql: "args.sql.orValue('').quoteNames(facts.names.keys())"}
  - name: quote-names-in-statement
    tool: *sql_tools
    when: has(args.statement) && size(facts.names) > 0
    set: {statement: "args.statement.orValue('').quoteNames(facts.names.keys())"}

guards:
  - name: writes-need-where
    tool: *sql_tools
    when: size(writes) > 0
    require: >-
      writes.all(c, c.action == 'delete' ? asked(to_empty, c.name) || asked(to_drop, c.name)
        : ([c.name] + c.columns).exists(name, asked(to_update, name)))
    effect: block
    say: >-
      This changes every row of {{ writes.map(c, c.name) }}, and the user has not asked for that. Add a WHERE clause, or
      quote the statement and ask.
    reply: >-
      The next step would {{ writes.map(c, c.action + ' all rows in ' + c.name).join(', and ') }}. Shall I go ahead?

  - name: ask-before-dropping
    tool: *sql_tools
    when: size(drops) > 0
    require: >-
      drops.all(c, size(c.columns) > 0 ? asked(to_drop_column, c.columns[0])
        : asked(to_drop, c.name) || c.kind == 'table' && asked(r'drop (?:all(?: of)?(?: the)? tables|every table)$'))
    effect: block
    say: >-
      This destroys data in {{ drops.map(c, c.name) }}, and the user has not asked for that. Say what would be lost,
      quote the statement, and ask.
    reply: >-
      The next step would {{ drops.map(c, 'drop the ' + c.kind + ' '
      + (size(c.columns) > 0 ? c.columns[0] + ' of ' : '') + c.name).join(', and ') }}. Shall I go ahead?

  - name: ask-before-changing-access
    tool: *sql_tools
    when: changes.exists(c, c.action == 'access')
    require: >-
      asked(r'(?:grant|revoke) .*|(?:give|allow|create|add|remove|drop|delete|change|reset|set up) .*'
        + r'\b(?:access|permissions?|privileges?|role|login|user|password)\b.*')
    effect: check
    say: This changes who may do what in the database. Go on only if the user wants that, never to get past a refusal.

  - name: null-needs-is
    tool: *sql_tools
    when: >-
      given.matches(r'(?i)[=>]\s*null\b')
      && code.matches(r'\b(?:where|on|and|or|when|having)[\s(]+[\w."`]+\s*(?:=|!=|<>)\s*null\b')
    effect: retry
    say: A comparison with NULL is never true, so this would match no row. Write IS NULL or IS NOT NULL.

  - name: no-repeat-of-failed-query
    tool: *sql_tools
    when: just_failed()
    require: history.last().text.matches(r'(?i)lock|time[d ]*out|connect|serializ|busy|try again|too many')
    effect: retry
    say: This very statement has just failed, and would fail again. Put right what the error names.

regulation:
  remedies:
    - name: unknown-name
      tool: *sql_tools
      pattern: >-
        (?i)^[^\n]{0,200}(?:no such (?:column|table)|unknown column|invalid (?:column|object) name|(?:column|relation|table) \S+ does(?: not|n't) exist)
      say: Do not guess another name. List the tables and their columns, and copy the name from there.
    - name: ambiguous-column
      tool: *sql_tools
      pattern: (?i)^[^\n]{0,200}(?:ambiguous column name|column [^\n]{0,80} is ambiguous)
      say: More than one table in the query has that column. Write it as alias.column everywhere.
