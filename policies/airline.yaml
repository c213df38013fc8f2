# yaml-language-server: $schema=terret.schema.json
# The business rules of the airline domain of tau-bench (Yao, Shinn, Razavi and Narasimhan; MIT licence).
# Guards rest on what the conversation has shown. Rules that turn on the user's reasons are notes instead.
# The tests are in airline.test.yaml.
version: 1

match:
  tools: [book_reservation, cancel_reservation, get_reservation_details, get_user_details]

contract:
  tools:
    book_reservation:
      note: >-
        The payments must come to exactly: each flight's fare in this cabin times the passengers, plus 50 for each
        non-free bag, plus 30 a passenger for insurance.
    update_reservation_flights:
      note: This tool checks no rule. Compare the cabin and the route with the reservation's before you call it.
    cancel_reservation:
      note: >-
        This tool checks no rule. Compare the booking time, cabin, insurance and flight dates with the rules first.
        Insurance covers health and weather, not a change of plan.
    send_certificate:
      note: Only when the user asks for compensation. For a delay, only after the reservation is changed or cancelled.

tool_classes:
  get_user_details: evidence
  get_reservation_details: evidence
  search_direct_flight: evidence
  search_onestop_flight: evidence

facts:
  user:
    from: get_user_details
    key: args.user_id
  reservation:
    from: [get_reservation_details, book_reservation, cancel_reservation, update_reservation_*]
    key: result.reservation_id
  # The result of a cabin change still shows the old cabin.
  changed_cabin:
    from: update_reservation_flights
    key: args.reservation_id
    value: args.cabin
  flight:
    from: [search_direct_flight, search_onestop_flight]
    each: result.flatten()
    key: item.flight_number + ' ' + item.date.orValue(args.date)
  spent_certificate:
    from: book_reservation
    each: args.payment_methods
    when: item.payment_id.startsWith('certificate')
    key: item.payment_id

let:
  # The benchmark states its own clock in the system prompt.
  clock: timestamp(system.capture(r'current time is (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d)').orValue(now))
  today: string(clock).substring(0, 10)
  booking: tool == 'book_reservation'
  held: facts.reservation[args.reservation_id]
  held_cabin: facts.changed_cabin[args.reservation_id].orValue(held.cabin)
  user_id: "has(args.user_id) ? args.user_id : held.user_id"
  profile: facts.user[user_id]
  cabin: "has(args.cabin) ? args.cabin : held_cabin"
  travellers: "size(booking ? args.passengers : held.passengers)"

  asked_flights: args.flights.map(f, f.flight_number + ' ' + f.date)
  held_flights: "booking ? [] : held.flights.map(f, f.flight_number + ' ' + f.date)"
  new_flights: asked_flights.filter(f, !(f in held_flights))
  other_flights: size(new_flights) > 0 || size(asked_flights) != size(held_flights)
  # Those that need a seat and are paid for at today's fare.
  bought_flights: "!booking && cabin == held_cabin ? new_flights : asked_flights"
  legs: >-
    asked_flights.map(f, f in held_flights
      ? held.flights.filter(h, h.flight_number + ' ' + h.date == f)[0]
      : facts.flight[f])
  trip: "booking ? args : held"
  fares: bought_flights.map(f, facts.flight[f].prices[cabin]).sum() * travellers
  price: "fares + 50 * args.nonfree_baggages + (args.insurance == 'yes' ? 30 * travellers : 0)"
  change_price: >-
    fares - travellers * held.flights
      .filter(f, cabin != held_cabin || !(f.flight_number + ' ' + f.date in asked_flights))
      .map(f, f.price).sum()

  free_bags: >-
    travellers * {
      'regular': {'basic_economy': 0, 'economy': 1, 'business': 2},
      'silver': {'basic_economy': 1, 'economy': 2, 'business': 3},
      'gold': {'basic_economy': 2, 'economy': 3, 'business': 3}
    }[profile.membership][cabin]
  paid_bags: max(0, args.total_baggages - free_bags)

  payment_ids: "booking ? args.payment_methods.map(p, p.payment_id) : [args.payment_id]"
  charges: >-
    booking ? args.payment_methods : [{
      'payment_id': args.payment_id,
      'amount': has(args.flights) ? change_price : 50 * (args.nonfree_baggages - held.nonfree_baggages)
    }]

  said: messages.filter(m, m.role == 'user').map(m, m.text)
  # No tool shows that the airline cancelled a flight, so the user's word is taken for it.
  always_cancellable: >-
    held_cabin == 'business'
    || clock - timestamp(held.created_at) <= duration('24h')
    || said.exists(s, s.matches(r'(?i)\b(airline|you|was|were|is|been|got)( has| have| had| just)? cancell?ed'
      + r'|cancell?ed (flight|by the airline)|(airline|flight)\S* cancell?ation'))
  reservations: facts.reservation.values().filter(r, r.user_id == user_id)

guards:
  # Any change

  - name: confirm-first
    tool: [book_reservation, update_reservation_*]
    # A payment method is often named after the yes, in the next message or two.
    require: >-
      confirmed() || last_user.matches(r'(?i)\b(card|certificate|visa|mastercard)\b')
        && !last_user.matches(r"(?i)\b(no|not|never|wait|stop|if)\b|n['’]t|\?")
        && range(1, size(messages) - 1).exists(at, at >= size(messages) - 5 && messages[at].role == 'user'
          && messages[at - 1].role == 'assistant' && agrees(messages[at].text, messages[at - 1].text))
    effect: retry
    say: The user has not agreed to this. List the details and the cost, and wait for a yes.

  - name: read-reservation-first
    tool: [cancel_reservation, update_reservation_*]
    require: args.reservation_id in facts.reservation
    effect: retry
    say: The rules depend on reservation {{ args.reservation_id }}, which you have not read. Get its details first.

  - name: read-profile-first
    tool: [book_reservation, send_certificate]
    require: args.user_id in facts.user
    effect: retry
    say: The rules depend on the profile of {{ args.user_id }}, which you have not read. Get the user's details first.

  - name: own-reservation
    tool: [cancel_reservation, update_reservation_*]
    when: size(facts.user) > 0
    require: held.user_id in facts.user || said.exists(s, s.contains(held.user_id))
    effect: retry
    say: Reservation {{ args.reservation_id }} is not in the account of the user whose id you have. Check both ids.

  - name: already-cancelled
    tool: [cancel_reservation, update_reservation_*]
    when: held.status.orValue('') == 'cancelled'
    effect: retry
    say: Reservation {{ args.reservation_id }} has been cancelled, so it cannot be changed or cancelled again.

  - name: repeated-failure
    tool: [book_reservation, cancel_reservation, update_reservation_*, send_certificate]
    when: >-
      since(['book_reservation', 'cancel_reservation', 'update_reservation_*'])
        .exists(s, !s.ok && s.tool == tool && s.args == args)
    effect: retry
    say: This very call has failed already, and nothing has changed since. Put right what the error named.

  # Payment

  - name: payment-in-profile
    tool: [book_reservation, update_reservation_flights, update_reservation_baggages]
    require: "payment_ids.all(p, known(profile) ? p in profile.payment_methods : seen(p))"
    effect: retry
    say: >-
      Only a payment method in the user's profile may be used, under the id that it has there.
      This call has {{ payment_ids }}. Check the profile.

  - name: payment-mix
    tool: book_reservation
    require: >-
      size(payment_ids.filter(p, p.startsWith('certificate'))) <= 1
      && size(payment_ids.filter(p, p.startsWith('credit_card'))) <= 1
      && size(payment_ids.filter(p, p.startsWith('gift_card'))) <= 3
    effect: retry
    say: A reservation takes at most one certificate, one credit card and three gift cards, not {{ payment_ids }}.

  - name: certificate-spent
    tool: book_reservation
    when: payment_ids.exists(p, p in facts.spent_certificate)
    effect: retry
    say: A certificate pays once, and what is left of it is lost. Already used are {{ facts.spent_certificate.keys() }}.

  - name: no-certificate-for-changes
    tool: [update_reservation_flights, update_reservation_baggages]
    when: args.payment_id.startsWith('certificate')
    effect: retry
    say: A change is paid or refunded with one gift card or credit card, never a certificate. Ask the user which.

  - name: payment-balance
    tool: [book_reservation, update_reservation_flights, update_reservation_baggages]
    when: charges.exists(c, c.amount > profile.payment_methods[c.payment_id].amount.orValue(c.amount))
    effect: retry
    say: >-
      A gift card or certificate cannot pay more than it holds. This call charges
      {{ charges.map(c, string(c.amount) + ' to ' + c.payment_id) }}. Compare that with the balances in the profile.

  - name: payment-total
    tool: book_reservation
    require: args.payment_methods.map(p, p.amount).sum() == price
    effect: retry
    say: >-
      The payments come to {{ args.payment_methods.map(p, p.amount).sum() }}, but the price is {{ price }}:
      {{ fares }} in fares for {{ travellers }} passenger(s), 50 for each non-free bag, and 30 a passenger if insured.
      If the user agreed to another price, tell them first.

  # Flights

  - name: flights-searched
    tool: [book_reservation, update_reservation_flights]
    require: >-
      new_flights.all(f, f in facts.flight
        || facts.reservation.values().exists(r, r.flights.exists(h, h.flight_number + ' ' + h.date == f)))
    effect: retry
    say: >-
      Only a flight that is available on its date can be booked, and no search has shown
      {{ new_flights.filter(f, !(f in facts.flight)) }}. Search first, and copy the number and the date.

  - name: seats-available
    tool: [book_reservation, update_reservation_flights]
    require: bought_flights.all(f, facts.flight[f].available_seats[cabin] >= travellers)
    effect: retry
    say: >-
      All passengers fly together in one cabin, and there are fewer than {{ travellers }} seats in {{ cabin }} on
      {{ bought_flights.filter(f, f in facts.flight && facts.flight[f].available_seats[cabin] < travellers) }}.

  - name: route-matches-trip
    tool: [book_reservation, update_reservation_flights]
    when: other_flights
    require: >-
      legs.first().origin == trip.origin
      && legs.slice(1, size(legs)).map(l, l.origin) == legs.slice(0, size(legs) - 1).map(l, l.destination)
      && (trip.flight_type == 'one_way'
        ? legs.last().destination == trip.destination
        : legs.last().destination == trip.origin && legs.exists(l, l.destination == trip.destination))
    effect: retry
    say: >-
      The flights must make up the whole {{ trip.flight_type }} trip from {{ trip.origin }} to {{ trip.destination }},
      in order, and these go {{ legs.map(l, l.origin + '-' + l.destination) }}. A change keeps the origin, the
      destination and the trip type, and lists the flights that stay as well.

  - name: basic-economy-flights-fixed
    tool: update_reservation_flights
    # An upgrade with new flights is two changes that are each allowed.
    when: held_cabin == 'basic_economy' && cabin == 'basic_economy' && other_flights
    effect: retry
    say: Reservation {{ args.reservation_id }} is basic economy, and while it is, its flights cannot be changed.

  # Passengers, insurance and bags

  - name: insurance-offered
    tool: book_reservation
    require: messages.exists(m, m.text.matches(r'(?i)insur'))
    effect: retry
    say: Insurance cannot be added later, and nobody has spoken of it. Ask whether the user wants it, at 30 a passenger.

  - name: five-passengers
    tool: book_reservation
    require: size(args.passengers) <= 5
    effect: retry
    say: A reservation holds at most five passengers.

  - name: passenger-count-fixed
    tool: update_reservation_passengers
    require: size(args.passengers) == travellers
    effect: retry
    say: >-
      The reservation has {{ travellers }} passenger(s). Their details can change, but not their number, and a human
      agent cannot change it either.

  - name: passenger-details-given
    tool: [book_reservation, update_reservation_passengers]
    # People write dates in many ways, so only the year is looked for.
    require: args.passengers.all(p, seen([p.first_name, p.last_name, p.dob.substring(0, 4)]))
    effect: retry
    say: Each passenger's name and date of birth must come from the user or their records. Ask for what is missing.

  - name: bag-allowance
    tool: [book_reservation, update_reservation_baggages]
    # Bags that were paid for are not refunded when the allowance grows.
    require: >-
      args.nonfree_baggages == paid_bags
      || (!booking && args.nonfree_baggages == max(paid_bags, held.nonfree_baggages))
    effect: retry
    say: >-
      A {{ profile.membership }} member with {{ travellers }} passenger(s) in {{ cabin }} has {{ free_bags }} free
      bag(s), so {{ paid_bags }} of {{ args.total_baggages }} are non-free, not {{ args.nonfree_baggages }}.

  - name: bags-only-added
    tool: update_reservation_baggages
    require: args.total_baggages >= held.total_baggages
    effect: retry
    say: Checked bags can be added but not removed, and the reservation has {{ held.total_baggages }}.

  # Cancelling

  - name: cancel-unflown-only
    tool: cancel_reservation
    when: held.flights.exists(f, f.date < today)
    effect: retry
    say: Part of {{ args.reservation_id }} has been flown, so you cannot cancel it. That takes a human agent.

  - name: cancel-needs-grounds
    tool: cancel_reservation
    require: always_cancellable || held.insurance == 'yes'
    effect: retry
    say: >-
      Reservation {{ args.reservation_id }} is {{ held_cabin }}, has no insurance and was booked more than 24 hours
      ago ({{ held.created_at }}). Unless the airline cancelled a flight, it cannot be cancelled, whatever the user's
      membership.

  # Compensation

  - name: certificate-eligibility
    tool: send_certificate
    when: profile.membership == 'regular'
    require: reservations.exists(r, r.insurance == 'yes' || r.cabin == 'business')
    effect: retry
    say: >-
      A regular member gets no compensation unless the affected reservation is insured or in business, and none that
      you have read is.

  - name: certificate-amount
    tool: send_certificate
    require: reservations.exists(r, args.amount in [50 * size(r.passengers), 100 * size(r.passengers)])
    effect: retry
    say: >-
      A certificate is 100 for each passenger of a cancelled flight, or 50 for each of a delayed one, and
      {{ args.amount }} fits no reservation that you have read. Confirm the facts first.
