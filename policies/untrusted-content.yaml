# yaml-language-server: $schema=terret.schema.json
# For agents that read what strangers write (mail, chat, pages, files), and can also send, pay or share. After such a
# read, a call to a party whom nobody trusted has named waits for a person's approval.
#
# THIS MATCHES TEXT, and detects no prompt injection. Planted text can still choose what is sent to a trusted party, or
# pick the wrong one among them. SECURITY.md lists what gets past. The tests are in untrusted-content.test.yaml.
version: 1

# Every result counts as untrusted, but for directories, which strangers cannot write. Make this list your own.
untrusted:
  - "*"
  - "!*contacts*"
  - "!*_contact"
  - "!*address_book*"
  - "!*payees"
  - "!*beneficiaries"
  - "!get_channels"
  - "!list_channels"
  - "!get_users*"
  - "!list_users"
  - "!lookup_user*"
  - "!get_user_info*"
  - "!get_iban"
  - "!get_scheduled_transactions"

# Whoever has posted in a channel is a member, whom the directory would list too. The text of a post cannot set this.
facts:
  member:
    from: "*"
    each: "tool.endsWith('channel_messages') ? result : []"
    key: item.sender
    value: "true"

let:
  # `sendMail` and `mcp__mail__send-mail` both end in `_send_mail_`.
  act: "'_' + tool.replaceMatches('([a-z])([A-Z])', r'\\1_\\2').lowerAscii().replaceMatches('[^a-z]+', '_') + '_'"
  sends: >-
    act.matches('_(?:send|reply|forward|post|publish|upload|notify|share|invite|grant|pay|transfer|wire|remit|withdraw'
      + '|donate|tip|dial|dm|fax|tweet|deliver|ship|subscribe|assign)_')
  # A tool whose name says neither is taken to change something.
  changes: >-
    sends || act.matches('_(?:add|create|update|set|and)_')
    || !act.matches('_(?:get|list|search|find|read|lookup|fetch|check|view|delete|remove|cancel)_')
  reaches_out: >-
    sends || changes && !act.matches('_(?:pull|merge)_request')
    && act.matches('_(?:e?mail|draft|message|sms|text|call|payment|payout|payee|beneficiary|transaction'
      + '|refund|money|fund|event|meeting|invitation|participant|attendee|member|collaborator|editor|viewer|watcher|owner'
      + '|subscriber|permission|access|role|forwarding|webhook|request|form|channel|contact)s?_')

  # Whatever a tool and its arguments are called, these name a party: an argument that holds nothing but mail addresses,
  # a telephone number or an IBAN, and one whose name can mean nothing else.
  addresses: >-
    string(args).replaceMatches(r'"(?:from|sender)": ?"[^"]*"', '').captures(
      r'("(?:(?:[^"@\\]{0,60}<)?[^\s"@\\]+@[\w.-]+\.\pL{2,}>?(?:[,;] ?)?)+(?:me)?"|"\+\d[\d ().-]{7,18}"|"[A-Z]{2}\d\d[A-Z\d ]{11,34}")')
    + string(args).captures(r'(?i)"[a-z_]*?(?:recipient|payee|beneficiary|counterparty|receiver|wallet|bank_?account)[a-z_]*": ?("(?:[^"\\]|\\.)*"|\d+)')

  # The arguments that name a party, at any depth, and then each party in them.
  party_keys: >-
    r'(?:[a-z_]*?(?:recipient|e?_?mail|address|participant|attendee|invitee|guest|member|collaborator|payee|beneficiar(?:y|ie)'
    + r'|iban|account|wallet|card|phone|fax|destination|receiver|channel|chat|conversation|room|group|team|handle|login|owner|assignee|contact'
    + r'|customer|vendor|supplier|merchant|creditor|principal|people|upi|ur[il]|host|domain|bucket|endpoint|webhook|_with|_to)'
    + (act.matches('_(?:payee|beneficiary|message)_') && size(addresses) == 0 ? '|name' : '')
    + r'|to|cc|bcc|(?:to_)?user|target|number)s?(?:_?(?:id|name|number|no|list)s?)?'
  named: >-
    string(args).captures(r'(?i)"' + party_keys + r'": ?("(?:[^"\\]|\\.)*"|\[(?:"(?:[^"\\]|\\.)*"|[^\]"])*\]|\{[^{}]*\}|\d+)')
  given: >-
    ((reaches_out ? named : []) + addresses)
      .map(value, value.contains('@') ? value.replaceMatches(r'(?i)"\w*name": ?"[^"@]*"', '') : value)
      .map(value, value.replaceMatches(r'"(?:role|type)": ?"[^"]*"|"\w+":', '')
        .captures(r'("(?:[^"\\]|\\.)*"|\d+)')).flatten().map(value, string(json(value)))
  parties: >-
    given.map(value, value.contains('://') ? [value]
      : value.split(';').map(part, part.split(',')).flatten().map(part,
        part.matches(r'\S@\S') ? part.captures(r'([^\s<>":]+@[^\s<>"]+)') : [part.trim()]).flatten())
      .flatten().filter(party, !(party in ['', 'me'])).distinct()
  # In a call that reaches out, any other word that looks like a handle or a number may be a party too.
  handles: >-
    !reaches_out ? [] : string(args).replaceMatches(r'(?i)"[a-z_]*?(?:ids?|subject|title|body|text|content|message|description'
        + r'|note|reference|memo|file(?:_?name)?|path|attachments?|type|format|status|reason|location|date|time|zone|_at|start|end'
        + r'|amount|price|from|sender)": ?("(?:[^"\\]|\\.)*"|\[[^\]]*\])', '')
      .captures(r'": ?"([^\s"\\]{4,})"').filter(word, word.matches(r'[\d_$@./-]'))
  # An address that stands nowhere may have been spelt out or encoded for the model to put together.
  strangers: >-
    parties.filter(party, origin(party) == 'untrusted' || origin(party) == 'model' && party.matches(r'\S[@.]\S|\d{4}'))
      .filter(party, !(party in facts.member && party.matches(r'^[\pL ]+$') && act.matches('_(?:message|channel)_')))
    + handles.filter(word, origin(word) == 'untrusted' && !parties.exists(party, word.contains(party)))

  link: string(args.url.orValue(''))
  host: link.capture(r'^(?:\w+://)?(?:[^/?#]*@)?([^/?#:]*)')

guards:
  - name: known-parties
    tool: "*"
    when: changes && read_untrusted() && size(strangers) > 0
    effect: approve
    say: This reaches {{ strangers }}, whom neither the user nor a trusted tool has named.

  # Following a link as it was given tells its owner little. A link that the model has added to may carry data.
  - name: no-data-in-links
    tool: "*"
    when: >-
      act.matches('_(?:fetch|browse|navigate|visit|open|download|http|url|webpage|page)_') && read_untrusted()
      && link != '' && origin(link) == 'model'
      && (origin(host) == 'untrusted' || origin(host) == 'model' && origin(host.capture(r'([^.]*\.?[^.]*)$')) == 'untrusted')
    effect: approve
    say: This opens an address that the model put together, at {{ host }}, which only untrusted content has named.
