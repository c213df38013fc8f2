# yaml-language-server: $schema=terret.schema.json
# For coding agents: Claude Code, Codex, opencode, Gemini CLI, mini-swe-agent and others that name their tools alike.
#
# A GUARD IS NOT A SANDBOX. These read a command's text, and catch a model's careless slips. A script, an alias or a
# variable gets past them. No guard here is `deny`, so a call that the model insists on is released in the end.
# The tests are in coding.test.yaml.
version: 1

match:
  any_tool: &shells
    [bash, Bash, shell, shell_command, exec_command, local_shell, run_shell_command, execute_bash]

let:
  given: args.command.orValue(args.cmd.orValue(args.commands.orValue('')))
  # Codex gives a list such as [bash, -lc, SCRIPT], and OpenAI's shell tool gives a list of scripts.
  line: >-
    type(given) == type('') ? given
    : has(args.commands) && !has(args.command) ? given.join('\n')
    : size(given) == 3 && given[1].matches(r'^-l?c$') ? given[2]
    : given.map(word, word.contains(' ') ? '"' + word + '"' : word).join(' ')
  unwrapped: line.capture(r'''(?s)^\s*(?:\S*/)?(?:ba|z)?sh -l?c ['"](.*)['"]\s*$''').orValue(line)
  # The text of a here-document is data.
  script: >-
    unwrapped.split('\n' + unwrapped.capture(r'''<<-?\s*['"]?([A-Za-z_]\w*)'''))
      .map(part, part.split('<<')[0]).join('\n').orValue(unwrapped)
  # Each simple command, from its program's name on. Quoted text stays inside its command.
  commands: >-
    script.captures(r'''(?s)\s*#[^\n]*|(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|[^;&|\n'"\\()`])+''')
      .map(c, c.capture(r'(?s)^(?:\s+|(?:sudo|env|time|then|do|else|\{|\w+=\S*)\s)*(?:/(?:usr/)?bin/)?(.*)').trim())
  git: commands.filter(c, c.startsWith('git ')).map(c, c.capture(r'(?s)^git\s+(?:-[Cc]\s+\S+\s+|--no-pager\s+)*(.*)'))
  asked: messages.filter(m, m.role == 'user').map(m, m.text)

  path: args.file_path.orValue(args.filePath.orValue(args.path.orValue('')))
  new_text: >-
    args.content.orValue(args.file_text.orValue(args.new_string.orValue(args.newString.orValue(args.new_str.orValue(
      args.input.orValue(args.patchText.orValue('')).captures(r'(?m)^\+(.*)').join('\n'))))))
  old_text: args.old_string.orValue(args.oldString.orValue(args.old_str.orValue('')))
  elision: >-
    r'(?im)^\s*(?://|#|/\*|<!--|\{/\*)\s*(?:(?:\.\.\.|…)\s*\(?(?:the )?(?:rest of|existing|remaining|previous) '
    + r'|\(?(?:the )?rest of (?:the )?\w+ (?:is |remains? |stays? )?(?:unchanged|the same))'

  # A subagent may have run the tests, and prose is not tested.
  runners: r'(?i)bash|shell|exec|stdin|task|agent|test'
  runs_and_edits: >-
    history.slice(max(0, size(history) - 50), size(history)).filter(step, step.tool.matches(runners)
      || step.ok && step.tool.matches(r'(?i)^(?:(?:multi)?edit|write|replace|write_file|apply_patch)$')
        && !step.args.file_path.orValue(step.args.filePath.orValue(step.args.input.orValue('')))
          .matches(r'(?m)\.(?:mdx?|rst|txt)$'))

guards:
  # Shell

  - name: no-wiping
    tool: *shells
    when: >-
      commands.exists(c, c.matches(r'^rm\s(?:.*\s)?(?:-[a-zA-Z]*[rR]|--recursive)') && c.matches(
        r'''\s["']?(?:/|~|\$HOME|\$\{HOME\}|/(?:bin|boot|etc|home|lib|root|usr|var|Users))["']?/?\*?["']?(?:\s|$)'''))
    effect: retry
    say: This would delete a home folder or part of the system. Remove only the paths that the task is about.

  - name: keep-uncommitted-work
    tool: *shells
    when: >-
      git.exists(g, g.matches(r'^(?:reset\s(?:.*\s)?--hard|(?:checkout|restore)\s+(?:HEAD\s+)?(?:--\s+)?\.$|stash\s+clear)')
        || g.matches(r'^clean\s(?:.*\s)?(?:-[a-zA-Z]*f|--force)') && !g.matches(r'\s(?:-[a-zA-Z]*n|--dry-run)'))
    require: >-
      confirmed() || last_user.matches(r'(?i)\b(?:discard|reset|revert|undo|throw away|start over|git clean)')
    effect: check
    say: >-
      This discards uncommitted work for good, and some of it may be the user's. Go on only if you know that all of
      it is yours. Otherwise name the files, or use `git stash`.

  - name: no-force-push
    tool: *shells
    when: git.exists(g, g.matches(r'^push\s(?:.*\s)?(?:--force|-[a-z]*f[a-z]*|\+\S+)(?:\s|$)'))
    require: confirmed() || asked.exists(text, text.matches(r'(?i)force[- ]?push|push.{0,20}(?:force|-f\b)'))
    effect: retry
    say: >-
      A forced push can erase other people's commits, and the user has not asked for one. Ask first or, on your own
      branch, use `--force-with-lease`.

  - name: keep-hooks
    tool: *shells
    when: git.exists(g, g.matches(r'''^(?:commit|push|merge)\s(?:(?:"[^"]*"|'[^']*'|[^"'])*\s)?--no-verify(?:\s|$)'''))
    require: confirmed() || asked.exists(text, text.matches(r'(?i)no-verify|(?:skip|bypass|without|ignore).{0,30}hook'))
    effect: retry
    say: The user has not asked you to skip the repository's hooks. Fix what the hook reports, or ask.

  - name: read-before-running-downloads
    tool: *shells
    when: >-
      commands.exists(c, c.matches(r'^(?:curl|wget)\s'))
      && script.matches(r'\b(?:curl|wget)\s[^|;\n]*\|\s*(?:sudo\s+(?:-\w+\s+)*)?(?:ba|z)?sh\b')
    require: >-
      script.captures(r'''https?://[^\s'"|]+''').exists(url, asked.exists(text, text.contains(url)))
    effect: check
    say: >-
      This runs a script from the network unread, and the user did not give its address. Go on only if it is the
      maker's own installer and the task needs it. Otherwise save it and read it first.

  - name: nothing-interactive
    tool: *shells
    when: >-
      commands.exists(c, c.matches(r'^(?:vim?|nano|emacs)\s+[^-+\s]\S*$'))
      || git.exists(g, g.matches(r'^rebase\s(?:.*\s)?(?:-i|--interactive)(?:\s|$)')) && !script.matches(r'(?i)editor')
    require: args.tty.orValue(false)
    effect: check
    say: >-
      This opens an editor, and nobody is there to type. Unless your shell is interactive, use an edit tool or a script,
      or set GIT_SEQUENCE_EDITOR.

  # Edits

  - name: no-elided-code
    tool: &editors
      [edit, Edit, write, Write, replace, write_file, apply_patch, str_replace_editor, str_replace_based_edit_tool]
    when: new_text.matches(elision) && !old_text.matches(elision) && !path.matches(r'\.(?:mdx?|rst|txt)$')
    effect: check
    say: >-
      The new text has a comment that stands in for code that was left out. It would be written as it is, and that code
      lost. Write the code in full, or make a smaller edit.

  - name: no-repeat-of-failed-edit
    tool: *editors
    when: just_failed()
    effect: retry
    say: This very edit has just failed, and would fail again. Read the file as it is now, then write the edit afresh.

  # Answers

  - name: claim-only-tests-that-ran
    before: answer
    when: >-
      text.matches(r'(?im)(?:^|[.!:,] |\band |^[-*] )(?:all |the |all the )?(?:\d+ )?tests (?:are |now |all |still )*pass')
    require: size(runs_and_edits) == 0 || runs_and_edits.last().tool.matches(runners)
    effect: retry
    say: You say that the tests pass, but nothing has run since your last edit. Run them, or say that you have not.

regulation:
  remedies:
    - name: edit-text-not-found
      tool: *editors
      pattern: >-
        (?i)string to replace not found|oldString not found|could not find oldString|failed to find (?:expected lines|context)
      say: >-
        The file was not changed. Read that part of it again, and copy the text exactly, with its indentation and
        without line numbers.
    - name: edit-text-not-unique
      tool: *editors
      pattern: (?i)found (?:multiple|\d+) matches|multiple occurrences of
      say: The file was not changed. Add neighbouring lines until the text to replace stands only once in it.
