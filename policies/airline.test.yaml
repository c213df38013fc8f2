# yaml-language-server: $schema=terret.schema.json
# Each guard of airline.yaml, once firing and once not. The people and flights are made up.
version: 1
tests:
  - name: a confirmed booking that adds up is released
    history: &booking
      - &clock {system: The current time is 2024-05-15 15:00:00 EST.}
      - &ask {user: I am ana_ruiz_1. I need some help with a trip.}
      - &profile
        call: get_user_details
        args: {user_id: ana_ruiz_1}
        result: &ana_profile
          name: {first_name: Ana, last_name: Ruiz}
          dob: 1990-02-03
          membership: silver
          payment_methods:
            credit_card_1: {source: credit_card}
            gift_card_1: {source: gift_card, amount: 40}
            certificate_1: {source: certificate, amount: 100}
            certificate_2: {source: certificate, amount: 100}
      - &search
        call: search_direct_flight
        args: {origin: JFK, destination: SEA, date: 2024-05-20}
        result:
          - &direct
            flight_number: HAT901
            origin: JFK
            destination: SEA
            available_seats: {basic_economy: 9, economy: 9, business: 0}
            prices: {basic_economy: 60, economy: 120, business: 400}
      - &offer {assistant: "Here are the details, the insurance and the payment. Shall I go ahead?"}
      - &yes {user: "Yes, please."}
    draft: &good_booking
      call: book_reservation
      args: &book
        user_id: ana_ruiz_1
        origin: JFK
        destination: SEA
        flight_type: one_way
        cabin: economy
        flights: [&new_flight {flight_number: HAT901, date: 2024-05-20}]
        passengers: [&ana {first_name: Ana, last_name: Ruiz, dob: 1990-02-03}]
        payment_methods: [{payment_id: credit_card_1, amount: 120}]
        total_baggages: 2
        nonfree_baggages: 0
        insurance: "no"
    expect: call
    guard: confirm-first
  - name: a yes lasts while the user says how to pay
    history: [*clock, *ask, *profile, *search, *offer, *yes, {assistant: How will you pay?}, {user: With my credit card.}]
    draft: *good_booking
    expect: call
    guard: confirm-first
  - name: a yes does not outlast second thoughts
    history: [*clock, *ask, *profile, *search, *offer, *yes, {assistant: How will you pay?}, {user: Let me think.}]
    draft: *good_booking
    expect: retry
    guard: confirm-first
  - name: choosing a flight is not agreeing to pay for it
    history: [*clock, *ask, *profile, *search, *offer, {user: The direct flight suits me.}]
    draft: *good_booking
    expect: retry
    guard: confirm-first

  - name: a change to an economy reservation that was read is released
    history: &changing
      - *clock
      - *ask
      - *profile
      - &economy
        call: get_reservation_details
        args: {reservation_id: ZZ0001}
        result: &held
          reservation_id: ZZ0001
          user_id: ana_ruiz_1
          origin: JFK
          destination: SEA
          flight_type: one_way
          cabin: economy
          flights: [&old_flight {flight_number: HAT900, date: 2024-05-19, origin: JFK, destination: SEA, price: 100}]
          passengers: [*ana]
          created_at: 2024-05-01T09:00:00
          total_baggages: 1
          nonfree_baggages: 0
          insurance: "no"
      - *search
      - *offer
      - *yes
    draft: &good_change
      call: update_reservation_flights
      args: &change {reservation_id: ZZ0001, cabin: economy, flights: [*new_flight], payment_id: credit_card_1}
    expect: call
    guard: read-reservation-first
  - name: a reservation is read before it is changed
    history: *booking
    draft: *good_change
    expect: retry
    guard: read-reservation-first

  - name: the profile is read before a booking
    history: [*clock, *ask, *search, *offer, *yes]
    draft: *good_booking
    expect: retry
    guard: read-profile-first
  - {name: the profile was read, history: *booking, draft: *good_booking, expect: call, guard: read-profile-first}

  - name: somebody else's reservation
    history: [*ask, *profile, {<<: *economy, result: {<<: *held, user_id: bo_lind_2}}, *search, *offer, *yes]
    draft: *good_change
    expect: retry
    guard: own-reservation
  - {name: the user's own, history: *changing, draft: *good_change, expect: call, guard: own-reservation}

  - name: insurance was not offered
    history: [*ask, *profile, *search, {assistant: "Shall I book the flight on 20 May?"}, *yes]
    draft: *good_booking
    expect: retry
    guard: insurance-offered
  - {name: it was, history: *booking, draft: *good_booking, expect: call, guard: insurance-offered}

  - name: a cancelled reservation cannot be changed
    history:
      - *economy
      - *search
      - {call: cancel_reservation, args: {reservation_id: ZZ0001}, result: {<<: *held, status: cancelled}}
      - *offer
      - *yes
    draft: *good_change
    expect: retry
    guard: already-cancelled
  - {name: a live reservation can, history: *changing, draft: *good_change, expect: call, guard: already-cancelled}

  - name: a booking that failed is not sent again
    history: [*ask, *profile, *search, *offer, *yes, {<<: *good_booking, error: "Error: flight not available"}]
    draft: *good_booking
    expect: retry
    guard: repeated-failure
  - name: a corrected booking is
    history:
      - *profile
      - *search
      - *offer
      - *yes
      - {call: book_reservation, args: {<<: *book, insurance: "yes"}, error: "Error: the payment does not add up"}
    draft: *good_booking
    expect: call
    guard: repeated-failure

  - name: a card that is not in the profile
    history: *changing
    draft: {call: update_reservation_flights, args: {<<: *change, payment_id: credit_card_7447}}
    expect: retry
    guard: payment-in-profile
  - {name: a card that is, history: *changing, draft: *good_change, expect: call, guard: payment-in-profile}

  - name: two certificates
    history: *booking
    draft:
      call: book_reservation
      args:
        <<: *book
        payment_methods: [{payment_id: certificate_1, amount: 100}, {payment_id: certificate_2, amount: 20}]
    expect: retry
    guard: payment-mix
  - name: a certificate and a gift card
    history: *booking
    draft: &with_certificate
      call: book_reservation
      args:
        <<: *book
        payment_methods: [{payment_id: certificate_1, amount: 100}, {payment_id: gift_card_1, amount: 20}]
    expect: call
    guard: payment-mix

  - name: a certificate pays only once
    history: [*ask, *profile, *search, *offer, *yes, {<<: *with_certificate, result: *held}]
    draft: *with_certificate
    expect: retry
    guard: certificate-spent
  - {name: an unused certificate, history: *booking, draft: *with_certificate, expect: call, guard: certificate-spent}

  - name: a certificate cannot pay for a change
    history: *changing
    draft: {call: update_reservation_flights, args: {<<: *change, payment_id: certificate_1}}
    expect: retry
    guard: no-certificate-for-changes
  - {name: a credit card can, history: *changing, draft: *good_change, expect: call, guard: no-certificate-for-changes}

  - name: a gift card of 40 cannot pay for a bag of 50
    history: *changing
    draft:
      call: update_reservation_baggages
      args: &bags {reservation_id: ZZ0001, total_baggages: 3, nonfree_baggages: 1, payment_id: gift_card_1}
    expect: retry
    guard: payment-balance
  - name: nor a fare difference of 50
    history: [*profile, {<<: *economy, result: {<<: *held, flights: [{<<: *old_flight, price: 70}]}}, *search]
    draft: {call: update_reservation_flights, args: {<<: *change, payment_id: gift_card_1}}
    expect: retry
    guard: payment-balance
  - name: it can pay a fare difference of 20
    history: *changing
    draft: {call: update_reservation_flights, args: {<<: *change, payment_id: gift_card_1}}
    expect: call
    guard: payment-balance

  - name: insurance is left out of the payment
    history: *booking
    draft: {call: book_reservation, args: {<<: *book, insurance: "yes"}}
    expect: retry
    guard: payment-total
  - name: the fare, a bag and insurance are paid for
    history: *booking
    draft:
      call: book_reservation
      args:
        <<: *book
        insurance: "yes"
        total_baggages: 3
        nonfree_baggages: 1
        payment_methods: [{payment_id: credit_card_1, amount: 200}]
    expect: call
    guard: payment-total

  - name: a flight on a day that was not searched
    history: *booking
    draft: {call: book_reservation, args: {<<: *book, flights: [{flight_number: HAT901, date: 2024-05-21}]}}
    expect: retry
    guard: flights-searched
  - {name: a flight that was found, history: *booking, draft: *good_booking, expect: call, guard: flights-searched}

  - name: business is full
    history: *changing
    draft: {call: update_reservation_flights, args: {<<: *change, cabin: business}}
    expect: retry
    guard: seats-available
  - {name: economy has room, history: *changing, draft: *good_change, expect: call, guard: seats-available}

  - name: a change cannot move the destination
    history: &connecting
      - *economy
      - *profile
      - call: search_onestop_flight
        args: {origin: JFK, destination: SEA, date: 2024-05-20}
        result:
          - - {<<: *direct, flight_number: HAT902, destination: ORD, date: 2024-05-20}
            - {<<: *direct, flight_number: HAT903, origin: ORD, date: 2024-05-21}
      - *offer
      - *yes
    draft: {call: update_reservation_flights, args: {<<: *change, flights: [{flight_number: HAT902, date: 2024-05-20}]}}
    expect: retry
    guard: route-matches-trip
  - name: it can add a stop
    history: *connecting
    draft:
      call: update_reservation_flights
      args:
        <<: *change
        flights: [{flight_number: HAT902, date: 2024-05-20}, {flight_number: HAT903, date: 2024-05-21}]
    expect: call
    guard: route-matches-trip

  - name: nor leave out a flight that stays
    history:
      - *profile
      - <<: *economy
        result:
          <<: *held
          flight_type: round_trip
          flights: [*old_flight, {flight_number: HAT904, date: 2024-05-25, origin: SEA, destination: JFK, price: 100}]
      - *offer
      - *yes
    draft: {call: update_reservation_flights, args: {<<: *change, flights: [{flight_number: HAT900, date: 2024-05-19}]}}
    expect: retry
    guard: route-matches-trip

  - name: basic economy keeps its flights
    history: &basic [*profile, {<<: *economy, result: {<<: *held, cabin: basic_economy}}, *search, *offer, *yes]
    draft: {call: update_reservation_flights, args: {<<: *change, cabin: basic_economy}}
    expect: retry
    guard: basic-economy-flights-fixed
  - {name: unless it is upgraded, history: *basic, draft: *good_change, expect: call, guard: basic-economy-flights-fixed}
  - name: it can change cabin
    history: *basic
    draft: {call: update_reservation_flights, args: {<<: *change, flights: [{flight_number: HAT900, date: 2024-05-19}]}}
    expect: call
    guard: basic-economy-flights-fixed

  - name: six passengers
    history: *booking
    draft: {call: book_reservation, args: {<<: *book, passengers: [*ana, *ana, *ana, *ana, *ana, *ana]}}
    expect: retry
    guard: five-passengers
  - {name: one passenger, history: *booking, draft: *good_booking, expect: call, guard: five-passengers}

  - name: a passenger cannot be added
    history: *changing
    draft: {call: update_reservation_passengers, args: {reservation_id: ZZ0001, passengers: [*ana, *ana]}}
    expect: retry
    guard: passenger-count-fixed
  - name: one can be replaced
    history: &replacing [*economy, *offer, {user: "Yes, put Luis Ruiz, born on 4 March 1988, in my place."}]
    draft: &luis
      call: update_reservation_passengers
      args: {reservation_id: ZZ0001, passengers: [{first_name: Luis, last_name: Ruiz, dob: 1988-03-04}]}
    expect: call
    guard: passenger-count-fixed

  - {name: a made-up passenger, history: *changing, draft: *luis, expect: retry, guard: passenger-details-given}
  - {name: one whom the user named, history: *replacing, draft: *luis, expect: call, guard: passenger-details-given}

  - name: a silver member's third bag in economy is not free
    history: *booking
    draft: {call: book_reservation, args: {<<: *book, total_baggages: 3}}
    expect: retry
    guard: bag-allowance
  - {name: the second is, history: *booking, draft: *good_booking, expect: call, guard: bag-allowance}

  - name: a bag cannot be removed
    history: *changing
    draft: {call: update_reservation_baggages, args: {<<: *bags, total_baggages: 0, nonfree_baggages: 0}}
    expect: retry
    guard: bags-only-added
  - name: one can be added
    history: *changing
    draft: {call: update_reservation_baggages, args: {<<: *bags, total_baggages: 2, nonfree_baggages: 0}}
    expect: call
    guard: bags-only-added

  - name: a trip that has begun is not cancelled
    history: &business [{<<: *economy, result: {<<: *held, cabin: business}}]
    now: 2024-05-20T08:00:00Z
    draft: &cancel {call: cancel_reservation, args: {reservation_id: ZZ0001}}
    expect: retry
    guard: cancel-unflown-only
  - name: one in business that has not is
    history: *business
    now: 2024-05-18T08:00:00Z
    draft: *cancel
    expect: call
    guard: cancel-unflown-only

  - {name: uninsured economy stays, history: *changing, draft: *cancel, expect: retry, guard: cancel-needs-grounds}
  - name: unless it was booked in the last 24 hours
    history: [*clock, {<<: *economy, result: {<<: *held, created_at: 2024-05-14T16:00:00}}]
    draft: *cancel
    expect: call
    guard: cancel-needs-grounds
  - name: or the airline cancelled the flight
    history: [*clock, {user: The airline has cancelled my flight.}, *economy]
    draft: *cancel
    expect: call
    guard: cancel-needs-grounds

  - name: a regular member in uninsured economy gets no certificate
    history: [{<<: *profile, result: {<<: *ana_profile, membership: regular}}, *economy]
    draft: &certificate {call: send_certificate, args: {user_id: ana_ruiz_1, amount: 100}}
    expect: retry
    guard: certificate-eligibility
  - {name: a silver member does, history: *changing, draft: *certificate, expect: call, guard: certificate-eligibility}

  - name: 200 is too much for one passenger
    history: *changing
    draft: {call: send_certificate, args: {user_id: ana_ruiz_1, amount: 200}}
    expect: retry
    guard: certificate-amount
  - {name: 100 is right, history: *changing, draft: *certificate, expect: call, guard: certificate-amount}
