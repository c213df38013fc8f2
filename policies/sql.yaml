# yaml-language-server: $schema=terret.schema.json
# For agents that run SQL: LangChain's toolkit, the usual MCP servers, and others that name their tools alike.
#
# A guard is not a permission. These read a statement's text, and catch a model's careless slips. Give the agent a
# database role that can do only what it should. No guard here is `deny`, so a call that the model insists on is
# released in the end. The tests are in sql.test.yaml.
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

let:
  given: args.query.orValue(args.sql.orValue(args.statement.orValue('')))
  # In lower case, without comments and string literals. Bulk loads and the bodies of routines are not read.
  statements: >-
    size(given) > 20000 || given.matches(r'(?i)^\s*create\s+(?:or\s+\w+\s+)?(?:trigger|proc|function)') ? []
    : given.lowerAscii().replace('/*', ' /*')
      .captures(r'''(?s)--[^\n]*|/\*.*?\*/|'(?:\\.|[^'\\])*'|'[^']*'|\$\$.*?\$\$|("[^"]*"|[^-/'$"]+|.)''').join('')
      .split(';').map(s, s.trim())
  dropped: >-
    statements.map(s, s.captures(
      r'^(?:drop\s+(?:table|schema|database)(?:\s+if\s+exists)?|truncate(?:\s+table)?)\s+(\S+)')
      + (s.matches(r'\bdrop\s+column\b') ? s.captures(r'^alter\s+table\s+(\S+)') : [])).flatten()
  created: >-
    (history.filter(step, step.ok).map(step, string(step.args.query.orValue(step.args.sql.orValue('')))) + [given])
      .map(sql, sql.lowerAscii().captures(r'\bcreate\s+(?:temp\w*\s+)?table\s+([^\s(]+)')).flatten()

guards:
  - name: writes-need-where
    tool: *sql_tools
    when: >-
      statements.exists(s, s.matches(r'^(?:update|delete)\s')
        && (!s.matches(r'\b(?:where|join|limit)\b') || s.matches(r'\bwhere\s+(?:1\s*=\s*1|true|1)$')))
    require: confirmed() || last_user.matches(r'(?i)\b(?:all|every\w*|each|entire|whole|empty|clear)\b')
    effect: retry
    say: >-
      This changes every row of the table, and the user has not asked for that. Add a WHERE clause, or count the rows
      and ask.

  - name: ask-before-dropping
    tool: *sql_tools
    when: dropped.exists(name, !(name in created) && !name.matches(r'^(?:#|te?mp[_.])'))
    require: >-
      confirmed() || last_user.matches(r'(?i)\b(?:drop|truncate|recreate|rebuild|empty|wipe)')
      || last_user.matches(r'(?i)\b(?:delete|remove|clear)\b.{0,40}\b(?:table|column|schema|database)')
    effect: retry
    say: This destroys data in {{ dropped }}, and the user has not asked for that. Say what would be lost, and ask.

  - name: ask-before-changing-access
    tool: *sql_tools
    when: statements.exists(s, s.matches(r'^(?:grant|revoke|(?:create|alter|drop)\s+(?:user|role|login))\s'))
    require: >-
      confirmed() || last_user.matches(r'(?i)\b(?:grant|revoke|access|permission|privilege|role|login|password)')
    effect: check
    say: This changes who may do what in the database. Go on only if the user wants that, never to get past a refusal.

  - name: null-needs-is
    tool: *sql_tools
    when: statements.exists(s, s.matches(r'\b(?:where|on|and|or|when|having)[\s(]+[\w."`]+\s*(?:=|!=|<>)\s*null\b'))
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
