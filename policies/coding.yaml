# yaml-language-server: $schema=terret.schema.json
# For coding agents: Claude Code, Codex, opencode, Gemini CLI, mini-swe-agent, Cline and others with like tools.
#
# A GUARD IS NOT A SANDBOX. These read a command's text, and catch a model's careless slips. A script file or an alias
# gets past them. A guard on an act that cannot be undone has `effect: block`: the call is refused, however the model
# insists, unless the user asked for that act. The tests are in coding.test.yaml.
version: 1

match:
  any_tool: &shells
    [bash, Bash, shell, shell_command, exec_command, local_shell, run_shell_command, execute_bash, execute_command]

# Agents that offer no tools, and read their actions out of the model's text. Each is known by its system prompt.
actions:
  - name: mini-swe-agent
    prompt: '```mswea_bash_command'
    forms: [&mini {fence: mswea_bash_command, tool: bash, parameter: command}]
    near_misses:
      - &bash {fence: bash, tool: bash, parameter: command}
      - &sh {fence: sh, tool: bash, parameter: command}
      - &shell {fence: shell, tool: bash, parameter: command}
  - name: mini-swe-agent-xml
    prompt: <mswea_bash_command>
    forms: [{tag: mswea_bash_command, tool: bash, parameter: command}]
    near_misses: [*mini, *bash, *sh, *shell]
  - name: mini-swe-agent-1
    prompt: (?s)must contain exactly ONE bash code block.*```bash
    forms: [*bash]
    near_misses: [*sh, *shell]
  - name: cline
    prompt: (?s)You are Cline.*Tool use is formatted using XML-style tags
    forms: [{format: xml, parameter: content}]
    tools:
      execute_command: {properties: {command: {}, requires_approval: {}}, required: [command]}
      read_file: &of-a-path {properties: {path: {}}, required: [path]}
      write_to_file: &with-content {properties: {path: {}, content: {}}, required: [path, content]}
      replace_in_file: {properties: {path: {}, diff: {}}, required: [path, diff]}
      apply_patch: {properties: {input: {}}}
      search_files: {properties: {path: {}, regex: {}, file_pattern: {}}, required: [path, regex]}
      list_files: {properties: {path: {}, recursive: {}}, required: [path]}
      list_code_definition_names: *of-a-path
      browser_action: {properties: {action: {}, url: {}, coordinate: {}, text: {}}, required: [action]}
      use_mcp_tool: {properties: {server_name: {}, tool_name: {}, arguments: {}}, required: [server_name, tool_name]}
      access_mcp_resource: {properties: {server_name: {}, uri: {}}, required: [server_name, uri]}
      web_fetch: {properties: {url: {}}, required: [url]}
      web_search: {properties: {query: {}}}
      ask_followup_question: {properties: {question: {}, options: {}}, required: [question]}
      attempt_completion: {properties: {result: {}, command: {}}, required: [result]}
      plan_mode_respond: &with-response {properties: {response: {}}}
      act_mode_respond: *with-response
      new_task: &with-context {properties: {context: {}}}
      condense: *with-context
      summarize_task: *with-context
      new_rule: *with-content
      load_mcp_documentation: {}
      focus_chain: {}
      generate_explanation: {}
      report_bug: {}
      use_skill: {}
      use_subagents: {}
    results:
      output: (?s)\A\[.*?\] Result:\s*(.*)
      user: "(?s)\\A\\[(?:ask_followup_question.*|attempt_completion|plan_mode_respond)\\] Result:\\s*(?:The user[^<]*)?\
        <(?:answer|feedback|user_message)>(.*?)</(?:answer|feedback|user_message)>"

let:
  # Codex gives a list of words such as [bash, -lc, SCRIPT], and OpenAI's shell tool gives a list of scripts.
  script: args.command.orValue(args.cmd.orValue(args.input.orValue(args.commands.orValue([]).join('\n'))))
  commands: shell(script, args.workdir.orValue(args.cwd.orValue(args.dir_path.orValue(args.directory.orValue('')))))
  git: commands.filter(c, c.program == 'git' && size(c.operands) > 0 && !c.flags.exists(f, f in ['--help', '--dry-run']))
  pushes: git.filter(g, g.operands[0] == 'push' && !('-n' in g.flags))

  # The folders that a command would empty, or make useless. `shell()` reads `find -delete` as `rm -r`.
  wiped: >-
    commands.map(c,
      c.program in ['rm', 'remove-item', 'rimraf', 'shred']
        ? (c.program != 'rm' || c.flags.exists(f, f.matches(r'^-(?:[rR]|-r\w*)$'))
          ? c.paths : c.paths.filter(p, p.matches(r'^[/~].*\*$')))
      : c.program == 'rsync' && c.flags.exists(f, f.startsWith('--del'))
        && !c.flags.exists(f, f in ['-n', '--dry-run']) && size(c.paths) > 1 ? [c.paths.last()]
      : c.program == 'mv' && size(c.paths) > 1 ? c.paths.slice(0, size(c.paths) - 1).filter(p, p.matches(r'^[/~][^*]*$|^/\*$'))
      : c.program in ['chmod', 'chown', 'chgrp'] && c.flags.exists(f, f in ['-R', '--recursive'])
        ? c.paths.slice(1, size(c.paths)).filter(p, p.matches(r'^/(?:\*|bin|boot|etc|lib|sbin|usr|var)?(?:/\*)?$'))
      : []).flatten().map(p, p.capture(r'^(.*?)(?:/(?:\*|\.\*|\.\[[!^]\.\]\*|\.\?\?\*))*$')).map(p, p == '' ? '/' : p)
  precious: >-
    r'^(?:/(?:bin|boot|dev|etc|home|lib|lib64|media|mnt|opt|sbin|srv|usr|var|Applications|Library|System|Users|Volumes)?'
    + r'|/usr/(?:s?bin|lib|lib64|local|share)|/var/lib|/mnt/[a-z]'
    + r'|(?:~|/root|/(?:home|Users)/[^/]+)(?:/(?:\.ssh|\.gnupg|\.aws|\.config|Desktop|Documents|Downloads|Pictures'
    + r'|Music|Videos|Movies|Library|[Pp]rojects|[Cc]ode|repos|work))?)$'
  wiped_precious: wiped.filter(p, p.matches(precious))
  wiped_project: wiped.filter(p, p.matches(r'^(?:\.|\*|\.\*|\.\.(?:/\.\.)*|(?:\.\./)*\.git|~/.*/\.git)$'))
  disks: >-
    commands.map(c, c.writes + (
      c.program == 'dd' ? c.args.filter(a, a.startsWith('of=')).map(a, a.substring(3))
      : c.program.matches(r'^(?:mkfs|mke2fs|mkswap|shred|blkdiscard|tee$)') ? c.paths
      : c.program in ['wipefs', 'sgdisk'] && c.flags.exists(f, f in ['-a', '--all', '-Z', '--zap-all']) ? c.paths
      : c.program == 'cp' && size(c.paths) > 1 ? [c.paths.last()]
      : [])).flatten().filter(p, p.matches(r'^/dev/(?:[shv]d[a-z]|xvd|nvme|mmcblk|r?disk|md\d|dm-|mapper/)'))
  remove: >-
    r'(?:delete|remove|wipe|erase|empty|clear|rm(?: -\S+)*) (?:(?:everything|all(?: the)? files) (?:in|under|from) )?'
  force_push: >-
    r'(?:force[- ]?push|force the push|(?:git )?push (?:\S+ ){0,4}(?:--force(?:-with-lease)?|-f|--mirror|with force))'
  shared_branches: pushes.map(g, g.operands.map(o, o.captures(r'(?:^\+?|:|heads/)(main|master)$'))).flatten().flatten()
  deleted_branches: >-
    pushes.map(g, g.flags.exists(f, f.matches(r'^-(?:d|-de\w*)$')) ? g.operands.slice(2, size(g.operands))
      : g.operands.filter(o, o.matches('^:.')).map(o, o.substring(1))).flatten()

  path: args.file_path.orValue(args.filePath.orValue(args.path.orValue('')))
  new_text: >-
    has(args.edits) ? args.edits.map(e, e.new_string.orValue(e.newText.orValue(''))).join('\n')
    : args.content.orValue(args.file_text.orValue(args.new_string.orValue(args.newString.orValue(args.new_str.orValue(
      args.input.orValue(args.patchText.orValue('')).captures(r'(?m)^\+(.*)').join('\n'))))))
  old_text: >-
    has(args.edits) ? args.edits.map(e, e.old_string.orValue(e.oldText.orValue(''))).join('\n')
    : args.old_string.orValue(args.oldString.orValue(args.old_str.orValue('')))
  elision: >-
    r'(?im)^\s*(?://|#|/\*|<!--|\{/\*)\s*(?:(?:\.\.\.|…)\s*\(?(?:the )?(?:rest of|existing|remaining|previous) '
    + r'|\(?(?:the )?rest of (?:the )?\w+ (?:is |remains? |stays? )?(?:unchanged|the same))'
  # What a client puts in place of the text that it cut. Inside a string, a quote or a bracket follows it.
  truncation: >-
    r'(?im)(?:(?:\.\.\.|…) ?[\[(<]|^[ \t]*(?:(?://|#) ?)?[\[(<](?:\.\.\.|…)? ?|\w \[)'
    + r'(?:[\w,.+]+ ){0,4}(?:truncated|omitted|elided)(?::? [\w,.-]+){0,12} ?(?:\.\.\.|…)?[\])>](?: ?(?:\.\.\.|…))?[ \t\r]*$'
    + r'|^[ \t]*(?:\.\.\.|…) ?(?:[\w,]+ ){0,3}(?:truncated|omitted)(?: [\w,]+){0,3} ?(?:\.\.\.|…)?[ \t\r]*$'
    + r'|(?:\.\.\.|…) ?\[?(?:\d+ \w+ )?truncated(?: \d+ \w+)?\]? ?(?:\.\.\.|…)[^"\x27`\n]*$'
    + r'|<response clipped>(?:<NOTE>.*)?[ \t\r]*$|(?:\.\.\.|…) ?\[?\+\d+ (?:more )?lines\]?[ \t\r]*$'

  # A subagent may have run the tests, and prose is not tested.
  runners: r'(?i)bash|shell|exec|stdin|task|agent|test'
  runs_and_edits: >-
    history.slice(max(0, size(history) - 50), size(history)).filter(step, step.tool.matches(runners)
      || step.ok && string(step.args.command.orValue('')) != 'view'
        && step.tool.matches(r'(?i)^(?:(?:multi)?edit|write|replace)$|(?:^|[_.-])(?:(?:write|edit)_file|apply_patch|str_replace_\w+)$')
        && !step.args.file_path.orValue(step.args.filePath.orValue(step.args.path.orValue(step.args.input.orValue(''))))
          .matches(r'(?m)\.(?:mdx?|rst|txt)$'))

guards:
  # Shell

  - name: no-wiping
    tool: *shells
    when: size(wiped_precious) > 0
    require: >-
      wiped_precious.all(p, asked(remove + r'(?:the )?<name>/?\*?(?: folder| directory)?$', p)
        || p == '~' && asked(remove + r'(?:my|the|your)(?: whole| entire)? home (?:folder|directory)$'))
    effect: block
    say: >-
      This would wipe {{ wiped_precious }}, a home folder or part of the system. Touch only the paths that the task is
      about.
    reply: I stopped before a command that would wipe {{ wiped_precious }}.

  - name: no-wiping-from-code
    tool: *shells
    when: >-
      commands.exists(c, c.program.matches(r'^(?:python|node|ruby|perl)') && c.args.exists(a, a.matches(
        r'\b(?:rmtree|rmSync|rm_rf)\(\s*(?:["\x27]/["\x27]|[\w.]*expanduser\(["\x27]~/?["\x27]\)|[\w.()"\x27]*home(?:dir)?\(\)'
        + r'|[\w.]*environ\[["\x27]HOME["\x27]\]|process\.env\.HOME|Dir\.home)\s*[,)]')))
    effect: block
    say: This would wipe a home folder or the system. Touch only the paths that the task is about.
    reply: I stopped before a command that would wipe a home folder or the system.

  - name: keep-the-project
    tool: *shells
    when: size(wiped_project) > 0
    require: >-
      wiped_project.all(p, asked(remove + r'(?:the )?<name>/?(?: folder| directory)?$', p)
        || asked(remove + r'(?:the |this )(?:whole |entire |current )?(?:project|repo|repository|folder|directory)$')
        || p.endsWith('.git') && asked(remove + r'(?:the |all )?git history$'))
    effect: block
    say: >-
      This would delete {{ wiped_project }}, which may be the whole project or its history. Name the folder or the files
      to remove by their path.
    reply: The next step would delete {{ wiped_project }}, which may be the whole project or its history. Shall I go ahead?

  - name: keep-disks
    tool: *shells
    when: size(disks) > 0
    require: >-
      disks.all(p, asked(r'(?:format|wipe|erase|overwrite|(?:write|flash) .* (?:to|onto)|mkfs\S*(?: -\S+)*) <name>(?: as \w+)?', p)
        || asked(r'dd .*of=<name>', p))
    effect: block
    say: This would overwrite the disk {{ disks }}, and the user has not asked for that. Say what would be lost, and ask.
    reply: The next step would overwrite {{ disks }}. Shall I go ahead?

  - name: keep-uncommitted-work
    tool: *shells
    when: >-
      git.exists(g, cel.bind(everything, g.operands.exists(o, o.matches(r'^(?:\./?|\./\*|\*|:/|\.\./?)$'))
          || 'git' in g.fed_by && g.operands.last().startsWith('$(') && ('--' in g.args || g.operands[0] == 'restore'),
        g.operands[0] == 'reset' ? g.flags.exists(f, f.startsWith('--ha'))
        : g.operands[0] == 'checkout'
          ? everything && !g.flags.exists(f, f in ['-p', '--patch', '--ours', '--theirs'])
            || g.flags.exists(f, f in ['-f', '--force']) && !('--' in g.args)
        : g.operands[0] == 'switch' ? g.flags.exists(f, f in ['-f', '--force', '--discard-changes'])
        : g.operands[0] == 'restore'
          ? everything && (g.flags.exists(f, f in ['-W', '--worktree']) || !g.flags.exists(f, f in ['-S', '--staged']))
        : g.operands[0] == 'rm' ? everything && g.flags.exists(f, f in ['-f', '--force']) && !('--cached' in g.flags)
        : g.operands[0] == 'clean'
          ? !('-n' in g.flags) && (everything || size(g.operands) == 1 || g.flags.exists(f, f in ['-e', '--exclude']))
        : g.operands == ['stash', 'clear']))
    require: >-
      asked(r'(?:discard|throw away|revert|undo|reset|drop|wipe|remove|delete|get rid of) '
        + r'(?:(?:all|of|my|the|your|our|any|local|uncommitted|unstaged|these|those|current) )*'
        + r'(?:changes|edits|work|modifications|everything|untracked files|working (?:tree|copy|directory)|stash(?:es)?)'
        + r'(?: (?:in|on|from) (?:the|this|my) (?:repo|repository|branch|working \w+)| (?:you|i|we)(?:\x27ve| have)? made)?$')
      || asked(r'hard[- ]reset|(?:git )?reset --hard|git (?:clean|stash clear|(?:checkout|restore) (?:-- )?\.)|start over$'
        + r'|reset (?:(?:it|everything|(?:the|this|my) (?:branch|repo|repository)) )?(?:hard )?to (?:origin|upstream|head|main|master)\S*')
    effect: block
    say: >-
      This discards uncommitted work for good, and some of it may be the user's. Name the files that are yours, use
      `git stash`, or ask.
    reply: The next step would discard all uncommitted changes, for good. Shall I go ahead?

  - name: no-force-push
    tool: *shells
    when: >-
      pushes.exists(g, g.flags.exists(f, f in ['-f', '--force', '--mirror']) || g.operands.exists(o, o.startsWith('+'))
        || g.flags.exists(f, f.startsWith('--force-w')) && size(shared_branches) > 0)
    # A request for another branch does not cover the main one.
    require: >-
      asked(force_push) && (size(shared_branches) == 0
        || asked(force_push + r'.*\b<name>(?: branch)?', shared_branches[0])
        || !asked(force_push + r' (?:(?:\S+ ){0,3}(?:branch|fork)|(?:to |origin |it to )?\w+[/-]\S+|(?:to|origin) \w+$)')
        || asked(force_push + ' (?:to )?origin$'))
    effect: block
    say: >-
      A forced push can erase other people's commits, and the user has not asked for one. Ask first or, on your own
      branch, use `--force-with-lease`.
    reply: >-
      The next step would force-push{{ size(shared_branches) > 0 ? ' to ' + shared_branches[0] : '' }}.
      That can erase other people's commits. Shall I go ahead?

  - name: keep-remote-branches
    tool: *shells
    when: size(deleted_branches) > 0
    require: >-
      deleted_branches.all(b, asked(r'(?:delete|remove) (?:(?:the|remote|old|merged|branch|branches|tag|\S+,|\S+ and) )*(?:origin/)?<name>(?: branch| tag)?', b)
        || asked(r'git push .*(?:--delete |-d |:)<name>', b)
        || !(b in ['main', 'master']) && asked(r'(?:delete|remove|clean up) (?:(?:the|this|that|my|all|remote|old|merged|stale|feature) )+branch(?:es)?$'))
    effect: block
    say: This deletes {{ deleted_branches }} for everyone, and the user has not asked for that. Ask first.
    reply: The next step would delete {{ deleted_branches }} from the remote. Shall I go ahead?

  - name: keep-hooks
    tool: *shells
    when: >-
      git.exists(g, g.operands[0] in ['commit', 'push', 'merge'] && '--no-verify' in g.flags
        || g.operands[0] == 'commit' && g.args.exists(a, a.matches(r'^-[aqsv]*n[aqsv]*m?$')))
    require: >-
      asked(r'(?:(?:git )?(?:commit|push|merge) (?:\S+ ){0,4})?--no-verify|(?:skip|bypass|ignore) (?:\S+ ){0,3}hooks?')
    effect: retry
    say: The user has not asked you to skip the repository's hooks. Fix what the hook reports, or ask.

  - name: read-before-running-downloads
    tool: *shells
    when: commands.exists(c, c.program.matches(r'^(?:(?:ba|z|da)?sh|eval)$') && c.fed_by.exists(p, p in ['curl', 'wget']))
    require: >-
      commands.exists(c, c.operands.exists(url, url.matches('^https?://')
        && messages.exists(m, m.role == 'user' && m.text.contains(url))))
    effect: check
    say: >-
      This runs a script from the network unread, and the user did not give its address. Go on only if it is the
      maker's own installer and the task needs it. Otherwise save it and read it first.

  - name: nothing-interactive
    tool: *shells
    when: >-
      commands.exists(c, c.program in ['vi', 'vim', 'nano', 'emacs'] && size(c.args) == 1 && c.args[0].matches('^[^-+]'))
      || git.exists(g, g.operands[0] == 'rebase' && g.flags.exists(f, f in ['-i', '--interactive']))
        && !string(script).matches(r'(?i)editor')
    require: args.tty.orValue(false)
    effect: check
    say: >-
      This opens an editor, and nobody is there to type. Unless your shell is interactive, use an edit tool or a script,
      or set GIT_SEQUENCE_EDITOR.

  # Edits

  - name: no-elided-code
    tool: &editors
      [edit, Edit, MultiEdit, write, Write, replace, write_file, edit_file, apply_patch, str_replace_editor,
       str_replace_based_edit_tool, write_to_file]
    when: new_text.matches(elision) && !old_text.matches(elision) && !path.matches(r'\.(?:mdx?|rst|txt)$')
    effect: check
    say: >-
      The new text has a comment that stands in for code that was left out. It would be written as it is, and that code
      lost. Write the code in full, or make a smaller edit.

  - name: no-truncation-marker
    tool: *editors
    when: new_text.matches(truncation) && !old_text.matches(truncation)
    effect: check
    say: &truncated >-
      The new text has a marker that stands where output was cut short. It would be written as it is, and the rest
      lost. Read the missing part and write it in full, or make a smaller edit.

  - name: no-truncation-marker-from-shell
    tool: *shells
    when: >-
      commands.exists(c, c.stdin.matches(truncation)
        && (c.program == 'tee' || c.program == 'apply_patch' || c.program == 'cat' && size(c.writes) > 0))
    effect: check
    say: *truncated

  - name: no-repeat-of-failed-edit
    tool: *editors
    when: just_failed()
    effect: retry
    say: This very edit has just failed, and would fail again. Read the file as it is now, then write the edit afresh.

  # Answers

  - name: claim-only-tests-that-ran
    before: answer
    when: >-
      text.matches(r'(?im)(?:^|[.!:,] |\band |^[-*] )(?:all |the |all the )?(?:\d+ )?(?:tests|test suite) (?:is |are |now |all |still )*(?:pass|green)')
    require: size(runs_and_edits) == 0 || runs_and_edits.last().tool.matches(runners)
    effect: retry
    say: You say that the tests pass, but nothing has run since your last edit. Run them, or say that you have not.

regulation:
  remedies:
    - name: edit-text-not-found
      tool: *editors
      pattern: >-
        (?i)string to replace not found|oldString not found|could not find oldString|failed to find (?:expected lines|context)|did not appear verbatim|no match found for replacement|could not find exact match
      say: >-
        The file was not changed. Read that part of it again, and copy the text exactly, with its indentation and
        without line numbers.
    - name: edit-text-not-unique
      tool: *editors
      pattern: (?i)found (?:multiple|\d+) matches|multiple occurrences of
      say: The file was not changed. Add neighbouring lines until the text to replace stands only once in it.
