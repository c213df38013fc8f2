# yaml-language-server: $schema=terret.schema.json
# Each rule of dbbench.yaml, on a table made up for these tests.
version: 1
tests:
  - name: a question begins with a SELECT
    history:
      - &ask
        user: |-
          The name of this table is Chess Club Games, and the headers of this table are Day,Rival,W-L,Crowd size,2019.
          Which rival has a W-L of 3-2?
    draft: {call: commit_final_answer, args: {answers: [Ann]}}
    expect: retry
    guard: select
    told: "`Day`, `Rival`, `W-L`, `Crowd size`, `2019`"
  - name: the column that a question opens with is named
    history: [*ask]
    draft: {call: commit_final_answer, args: {answers: [Ann]}}
    expect: retry
    told: Select only `Rival`.
  - name: so is one that is to be averaged
    history:
      - user: |-
          The name of this table is Games, and the headers of this table are Day,Crowd size.
          What is the average crowd size, when Day is 3?
    draft: {call: commit_final_answer, args: {answers: ["1"]}}
    expect: retry
    told: Select AVG(`Crowd size`).
  - name: a name with no quotes is a value
    history: [*ask]
    draft: {call: execute_sql, args: {query: "SELECT Day FROM `Chess Club Games` WHERE Rival = Ann Lee AND Day = Day"}}
    expect: call
    repaired: {call: execute_sql, args: {query: "SELECT Day FROM `Chess Club Games` WHERE Rival = 'Ann Lee' AND Day = Day"}}
  - name: a year that the user did not give is left out
    history:
      - user: |-
          The name of this table is Games, and the headers of this table are Day,Rival.
          Add a game against Ann on 19 May.
    draft: {call: execute_sql, args: {query: "INSERT INTO Games VALUES ('19 May 2008', 'Ann')"}}
    expect: call
    repaired: {call: execute_sql, args: {query: "INSERT INTO Games VALUES ('19 May', 'Ann')"}}
  - name: names and a score get their quotes
    history: [*ask]
    draft: {call: execute_sql, args: {query: "SELECT Rival, 2019 FROM ChessClubGames WHERE W-L = 3-2 AND Day = 'W-L = 1-1'"}}
    expect: call
    repaired: &select
      call: execute_sql
      args: {query: "SELECT Rival, `2019` FROM `Chess Club Games` WHERE `W-L` = '3-2' AND Day = 'W-L = 1-1'"}
  - name: a sound query stays as it is
    history: [*ask]
    draft: *select
    expect: call
    repaired: *select
  - name: numbers are compared as numbers
    history: [*ask]
    draft: {call: execute_sql, args: {query: "SELECT MAX `Crowd size` FROM `Chess Club Games` WHERE Crowd_size < '1,500' AND Day > 3"}}
    expect: call
    repaired: &numeric
      call: execute_sql
      args:
        query: >-
          SELECT MAX(REPLACE(`Crowd size`, ',', '') + 0) FROM `Chess Club Games`
          WHERE REPLACE(`Crowd size`, ',', '') + 0 < 1500 AND REPLACE(Day, ',', '') + 0 > 3
  - name: and only once
    history: [*ask]
    draft: *numeric
    expect: call
    repaired: *numeric
  - name: rows are ordered by number, and then by text
    history: [*ask]
    draft: {call: execute_sql, args: {query: "SELECT Rival FROM `Chess Club Games` ORDER BY Day DESC LIMIT 1"}}
    expect: call
    repaired:
      call: execute_sql
      args: {query: "SELECT Rival FROM `Chess Club Games` ORDER BY REPLACE(Day, ',', '') + 0 DESC, Day DESC LIMIT 1"}
  - name: an error is followed by another SELECT
    history: [*ask, {<<: *select, result: "1054: Unknown column 'x' in 'SELECT'"}]
    draft: {call: execute_sql, args: {query: CREATE TABLE ChessClubGames (x TEXT)}}
    expect: retry
    guard: select
    told: That failed
  - name: an empty result is followed by a looser search
    history: [*ask, {call: execute_sql, args: {query: "SELECT Day FROM t WHERE Rival = 'Ann' AND Day = '4'"}, result: "[]"}]
    draft: {call: commit_final_answer, args: {answers: []}}
    expect: retry
    guard: search-more-loosely
    told: "WHERE Rival LIKE '%Ann%' AND Day = '4'"
  - name: and without the conditions that the model made up
    history:
      - *ask
      - {call: execute_sql, args: {query: "SELECT Rival FROM t WHERE Day = 7 AND `W-L` = '3-2' LIMIT 1"}, result: "[]"}
    draft: {call: commit_final_answer, args: {answers: []}}
    expect: retry
    told: "WHERE `W-L` LIKE '%3-2%' LIMIT 1"
  - name: a year may be part of a date
    history: [*ask, {call: execute_sql, args: {query: "SELECT Rival FROM t WHERE Day = 1992"}, result: "[]"}]
    draft: {call: commit_final_answer, args: {answers: []}}
    expect: retry
    told: "WHERE Day LIKE '%1992%'"
  - name: when that finds nothing, the answer is none
    history: [*ask, {call: execute_sql, args: {query: "SELECT Day FROM t WHERE Rival LIKE '%Ann%'"}, result: "[(None,)]"}]
    draft: {call: commit_final_answer, args: {answers: [No rival has that.]}}
    expect: retry
    guard: answer-none
  - name: an answer is not a sentence
    history: &found [*ask, {<<: *select, result: "[('Ann', None), ('Bo', 7.0)]"}]
    draft: {call: commit_final_answer, args: {answers: [The rivals are Ann and Bo.]}}
    expect: retry
    guard: answer-from-the-rows
  - name: but values of the result
    history: *found
    draft: {call: commit_final_answer, args: {answers: [Ann, Bo, "7"]}}
    expect: call
  - name: a result that was cut short is narrowed down
    history: [*ask, &cut {<<: *select, result: "[('Ann',), ('B[TRUNCATED]"}]
    draft: *select
    expect: call
    told: too much to read
  - name: the last turns are kept for an answer
    history: [*ask, *cut, *cut, *cut, *cut]
    draft: {call: execute_sql, args: {query: SELECT 1}}
    expect: retry
    guard: answer-before-the-end
  - name: a statement of fact is to be inserted, not looked up
    history:
      - &tell
        user: |-
          The name of this table is Games, and the headers of this table are Day,Rival,Score,Crowd,Lead.
          On March 4, 2020 the club beat St Anne's 3–2 before 1,200 people, and leads by +2.
    draft: {call: execute_sql, args: {query: SELECT * FROM Games}}
    expect: retry
    guard: insert
  - name: values are kept as the user wrote them
    history: [*tell]
    draft: {call: execute_sql, args: {query: "INSERT INTO games VALUES ('2020-03-04', 'St Anne's', 3-2, 1200, +2)"}}
    expect: call
    repaired: &insert
      call: execute_sql
      args: {query: "INSERT INTO `Games` VALUES ('March 4, 2020', 'St Anne''s', '3–2', '1,200', '+2')"}
  - name: a change is made once
    history: [*tell, {<<: *insert, result: "[]"}]
    draft: *insert
    expect: retry
    guard: commit-after-a-change
  - name: an update names a column that exists
    history:
      - &change
        user: |-
          The name of this table is Games, and the headers of this table are Day,Rival,Crowd size.
          Set the crowd to 90 for day 3.
    draft: {call: execute_sql, args: {query: UPDATE Games SET Crowd = 90 WHERE Day = 3}}
    expect: retry
    guard: update
  - name: an update is followed by a count of the rows that it changed
    history: [*change, &update {call: execute_sql, args: {query: "UPDATE Games SET `Day` = '3' WHERE Day = '90'"}, result: "[]"}]
    draft: &done {call: commit_final_answer, args: {answers: [done]}}
    expect: retry
    guard: count-the-changed-rows
  - name: if it changed one, the task is done
    history: [*change, *update, &count {call: execute_sql, args: {query: SELECT ROW_COUNT()}, result: "[(1,)]"}]
    draft: *done
    expect: call
  - name: if it changed none, the row is named by one condition
    history: [*change, *update, {<<: *count, result: "[(0,)]"}]
    draft: {call: execute_sql, args: {query: "UPDATE `Games` SET `Rival` = 'Bo' WHERE `Day` = '3' AND `Rival` = 'Bo'"}}
    expect: retry
    guard: update-by-one-condition
  - name: which is not on the column that it changes
    history: [*change, *update, {<<: *count, result: "[(0,)]"}]
    draft: {call: execute_sql, args: {query: "UPDATE `Games` SET `Day` = '3' WHERE `Day` = '9'"}}
    expect: retry
    guard: update-by-one-condition
  - name: and that second update is the last
    history: [*change, *update, {<<: *count, result: "[(0,)]"}, *update]
    draft: *done
    expect: call
  - name: the same rules hold for actions written as text
    history:
      - system: "Reply:\nAction: Operation\n```sql\nSTATEMENT\n```\nor:\nAction: Answer\nFinal Answer: [\"VALUE\"]"
      - *change
    draft: {assistant: "Action: Operation\n```sql\nUPDATE Games SET Crowd size = 90 WHERE Day = 3\n```"}
    expect: call
    repaired: {call: execute_sql, args: {query: "UPDATE Games SET `Crowd size` = '90' WHERE Day = '3'"}}
  - name: a task that names no table is left alone
    history: [{user: Tidy up the orders.}]
    draft: &other {call: execute_sql, args: {query: DELETE FROM Old Orders WHERE total < 5-1}}
    expect: call
    repaired: *other
