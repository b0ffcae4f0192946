// The types of Holdfast's API. `cargo run -- generate` writes this file from /openapi.json.
// Money is an integer in the currency's minor unit, a time is RFC 3339, and a night is YYYY-MM-DD.

export type Admission = {
  early?: Early;
  mode: AdmissionMode;
  /** Waiting room: customers admitted each second. */
  per_second?: number | null;
  /** Waiting room: how long an admitted customer may reserve; 300 if left out. */
  window_seconds?: number | null;
};

export type AdmissionMode = "open" | "waiting_room" | "waitlist";

export type Availability = {
  /** For nights, the lowest night's. */
  available: number;
  nights?: NightAvailability[];
  /** Units can be taken only while this is `open`. */
  sale: Sale;
  sections?: SectionAvailability[];
};

export type AvailabilitySummary = {
  /** For nights, the lowest night's, or 0 if the stay is too short for every rate. */
  available: number;
  listing: string;
  /** The lowest price on sale, or with `from` and `to` that of one room for the whole stay, before rates and fees. Null if no seat is left, or a night of the stay is not offered. */
  price: number | null;
  /** For a stay that has a `price`: each rate that it is long enough for, the standard one first. */
  quotes?: Quote[];
  sale: Sale;
};

export type AvailabilitySummaryPage = {
  items: AvailabilitySummary[];
  /** Null on the last page only: a short page may still have a next. */
  next: string | null;
};

export type CancellationProgress = {
  /** Reservations whose money did not go back. */
  failed: number;
  /** Reservations that still have its units, or whose card refund is on its way. It is at least 1 until none can have been missed. */
  remaining: number;
};

/** Until `hours_before` the start, cancelling costs `keep_percent` of the price. */
export type CancellationStep = {
  hours_before: number;
  keep_percent: number;
};

/** Ids that Stripe.js made in the customer's browser. Never a card number. */
export type Card = {
  /** From `stripe.createConfirmationToken`. */
  confirmation_token: string;
  /** Where the customer comes back to, if the payment method takes them to another site. */
  return_url?: string | null;
} | {
  /** From `stripe.createPaymentMethod`. Cards only. */
  payment_method: string;
};

/** The stable name of a problem, for clients to act on. */
export type Code = "invalid_request" | "idempotency_key_required" | "unauthenticated" | "forbidden" | "not_admitted" | "insufficient_balance" | "card_declined" | "authentication_required" | "not_found" | "unavailable" | "limit_reached" | "not_on_sale" | "hold_expired" | "wrong_state" | "below_taken" | "price_changed" | "already_redeemed" | "wrong_listing" | "version_mismatch" | "too_large" | "idempotency_key_reused" | "internal" | "busy";

/** The order of those who join a queue before `opens_at`. */
export type Early = "arrival" | "shuffle";

export type Entry = {
  /** Negative when money left the wallet. */
  amount: number;
  balance_after: number;
  /** Who made it. Null if Holdfast did, or if that was not recorded. */
  by: string | null;
  created_at: string;
  customer: string;
  id: string;
  kind: EntryKind;
  memo?: string;
  reservation?: string;
  /** 1, 2, 3… for each wallet, with no gaps. */
  sequence: number;
};

export type EntryKind = "charge" | "spend" | "payment" | "refund";

export type EntryPage = {
  items: Entry[];
  /** Null on the last page only: a short page may still have a next. */
  next: string | null;
};

export type ExtendRequest = {
  expires_at: string;
};

/** Added to each seat, unit or room-night. It has an `amount` or a `percent`. */
export type Fee = {
  /** Kept when the owner cancels. */
  amount?: number | null;
  name: string;
  /** Of the discounted price. */
  percent?: number | null;
};

export type Health = {
  /** All money is in this currency's minor unit. */
  currency: string;
  /** Left out where a token is just a name, as it is locally. */
  sign_in?: SignIn;
  status: string;
};

export type HourlyTakings = {
  hour: string;
  /** Payments and top-ups. */
  in: number;
  method: Method;
  /** Refunds that have not failed. */
  out: number;
  /** The part of `in` that went into wallets. */
  top_ups: number;
};

export type JoinRequest = {
  /** Staff only: join for this customer. */
  customer?: string | null;
  /** Waitlist: what to hold when it can be had. Its `listing` may be left out. */
  line?: Wish | null;
};

/** What was booked. It stays so after a refund, which `refunded` then describes. */
export type Line = {
  /** All in: the base price, less `discount`, plus `fees`. */
  amount: number;
  check_in?: string;
  check_out?: string;
  /** What its rate and the voucher took off. */
  discount: number;
  fees: number;
  /** Counted from 1. A change never gives it to another line. */
  id: string;
  listing: string;
  metadata?: Metadata;
  /** Seats, units or rooms. */
  quantity: number;
  rate?: string;
  redeemed?: Units;
  refunded?: Refunded;
  seats?: Seat[];
  /** On a voucher: `applied` once it has done something, which in a sale has spent it. */
  voucher?: VoucherUse;
};

export type LineNote = {
  id: string;
  /** Replaced whole, so `{}` clears it. */
  metadata: Metadata;
};

/** Named `seats`, the best `quantity` of seats, a `quantity` of stock, or a stay. */
export type LineRequest = {
  check_in?: string | null;
  check_out?: string | null;
  /** Only in a change of a paid reservation: the line that this continues. */
  id?: string | null;
  listing: string;
  /** Your own object, such as a guest's name. A change of a sale that leaves it out keeps it. */
  metadata?: Metadata;
  /** Operators only: the price of each seat, unit or room-night, all in; 0 for a comp. */
  price?: number | null;
  /** Seats, units or rooms. A stay is one room if this is left out. */
  quantity?: number | null;
  /** The name of one of the listing's `rates`. */
  rate?: string | null;
  seats?: Seat[] | null;
  /** Best available: look in this section only. */
  section?: string | null;
  /** Best available: `false` accepts separate seats when no adjacent ones are left. */
  together?: boolean | null;
};

export type LinesRequest = {
  /** The new `total`, plus any fee that this change keeps. `price_changed` gives that sum. */
  expected_total?: number | null;
  lines: LineRequest[];
  /** Operators only. */
  override?: boolean;
  /** For a paid reservation: pay a higher total from the wallet, in the same transaction. */
  pay?: boolean;
};

/** A listing. What `GET` returns can be edited and sent back with `PUT`. */
export type Listing = {
  admission?: Admission | null;
  /** Nights: later ranges win, and past nights are kept if left out. Left out of lists. */
  calendar?: Season[] | null;
  /** When the owner may cancel, counted back from `starts_at` or the start of the check-in day. The earliest step comes first. After the last, or with none, only staff may refund. */
  cancellation?: CancellationStep[] | null;
  /** Set by the server, once the listing is cancelled. */
  cancelled_at?: string | null;
  /** No hold is taken from this on; a live one can still be paid. */
  closes_at?: string | null;
  /** The share of the price that makes a hold `paid`, with the rest due later; 100 if left out. */
  deposit_percent?: number | null;
  /** Your own object, for anyone to read. */
  display?: Metadata;
  fees?: Fee[] | null;
  /** Ties the dates of one show together. */
  group?: string | null;
  /** What one customer may hold unpaid; 20 seats or units, or 60 room-nights, if left out. */
  hold_limit?: number | null;
  /** How long a hold lasts; 300 if left out. */
  hold_seconds?: number | null;
  /** Set by the server, from the path. */
  id?: string | null;
  kind: ListingKind;
  /** Your own object, for staff only. A `PUT` that leaves it out keeps it. */
  metadata?: Metadata | null;
  /** Nights: the shortest stay. */
  min_nights?: number | null;
  name: string;
  /** No hold is taken before this. */
  opens_at?: string | null;
  paused?: boolean;
  /** Seats, units or rooms that one customer may hold or have paid for. */
  per_customer_limit?: number | null;
  /** The id of a pool, whose limit, quantity, window and waiting room then bind too. */
  pool?: string | null;
  /** Stock: the price of one unit. */
  price?: number | null;
  /** Stock or a pool: the lifetime total, sold units included. Raise it to restock. */
  quantity?: number | null;
  rates?: Rate[] | null;
  /** Seats: the plan, front first. Left out of lists. */
  sections?: Section[] | null;
  /** Without `closes_at`, a sale of seats or stock closes then. */
  starts_at?: string | null;
  /** Nights: an IANA name such as `Asia/Seoul`. */
  time_zone?: string | null;
  /** Set by the server. To guard a change, send it as `If-Match`. */
  version?: number | null;
  /** `public` if left out, or for a voucher `unlisted`. */
  visibility?: Visibility | null;
  voucher?: Voucher | null;
};

export type ListingKind = "seats" | "stock" | "nights" | "pool";

export type ListingPage = {
  items: Listing[];
  /** Null on the last page only: a short page may still have a next. */
  next: string | null;
};

/** What to change. A term that it names is replaced whole, and `null` clears one. */
export type ListingPatch = {
  admission?: Admission | null;
  /** Seats: to take off sale. */
  block?: Seat[];
  /** Nights: laid over the present calendar. Later ranges win. */
  calendar?: SeasonPatch[];
  /** When the owner may cancel, counted back from `starts_at` or the start of the check-in day. The earliest step comes first. After the last, or with none, only staff may refund. */
  cancellation?: CancellationStep[] | null;
  /** No hold is taken from this on; a live one can still be paid. */
  closes_at?: string | null;
  /** The share of the price that makes a hold `paid`, with the rest due later; 100 if left out. */
  deposit_percent?: number | null;
  display?: Metadata | null;
  fees?: Fee[] | null;
  /** Ties the dates of one show together. */
  group?: string | null;
  /** What one customer may hold unpaid; 20 seats or units, or 60 room-nights, if left out. */
  hold_limit?: number | null;
  /** How long a hold lasts; 300 if left out. */
  hold_seconds?: number | null;
  /** Your own object, for staff only. A `PUT` that leaves it out keeps it. */
  metadata?: Metadata | null;
  /** Nights: the shortest stay. */
  min_nights?: number | null;
  name?: string;
  /** No hold is taken before this. */
  opens_at?: string | null;
  paused?: boolean | null;
  /** Seats, units or rooms that one customer may hold or have paid for. */
  per_customer_limit?: number | null;
  /** The id of a pool, whose limit, quantity, window and waiting room then bind too. */
  pool?: string | null;
  /** Stock: the price of one unit. */
  price?: number | null;
  /** Stock or a pool: the lifetime total, sold units included. Raise it to restock. */
  quantity?: number | null;
  /** Stock: units to add, or if negative to remove. */
  quantity_change?: number | null;
  rates?: Rate[] | null;
  /** Without `closes_at`, a sale of seats or stock closes then. */
  starts_at?: string | null;
  /** Nights: an IANA name such as `Asia/Seoul`. */
  time_zone?: string | null;
  /** Seats: to put back on sale. */
  unblock?: Seat[];
  /** `public` if left out, or for a voucher `unlisted`. */
  visibility?: Visibility | null;
  voucher?: Voucher | null;
};

export type Me = {
  id: string;
  /** Those of all the roles together. */
  permissions: Permission[];
  /** Any of `operator`, `support`, `catalog` and `door`. A customer has none. */
  roles: string[];
};

/** The caller's own JSON object, stored and returned unread. */
export type Metadata = Record<string, unknown>;

export type Method = "wallet" | "card" | "external";

export type NightAvailability = {
  available: number;
  date: string;
  price: number;
};

/** A query, body or reply with no fields. */
export type Nothing = Record<string, never>;

/** What a door learns of a reservation's line. */
export type Party = {
  check_in?: string;
  check_out?: string;
  /** Those of them that are not yet redeemed. */
  left: number;
  line: string;
  listing: string;
  /** The line's seats, units or rooms, without refunded ones. */
  quantity: number;
  /** So that the door can ask for proof of a concession. */
  rate?: string;
};

export type Pass = {
  /** Whoever shows it gets in, so keep it out of logs and URLs. */
  code: string;
  line: string;
  listing: string;
  /** An `<svg>` element that shows `code`. */
  qr_svg: string;
  seat?: Seat;
  status: PassStatus;
};

export type PassPage = {
  items: Pass[];
  /** Null on the last page only: a short page may still have a next. */
  next: string | null;
};

export type PassStatus = "valid" | "redeemed" | "void";

export type PayRequest = {
  /** Pays this much of what is due, and needs an `Idempotency-Key`. */
  amount?: number | null;
  card?: Card | null;
  /** Must be what is due, or with `amount` the total. */
  expected_total?: number | null;
  /** Operators only: a reference to money taken elsewhere. */
  external?: string | null;
  memo?: string | null;
};

export type Payment = {
  method: "wallet";
} | {
  method: "card";
  reference: string;
} | {
  method: "external";
  reference: string;
};

export type PaymentKind = "payment" | "refund";

export type PaymentStatus = "succeeded" | "failed" | "pending";

export type PendingChange = {
  /** Pay this with `amount` to make the change. */
  due: number;
  expires_at: string;
  /** What is kept for the units that it drops. `due` allows for it. */
  fee?: number;
  /** All the lines, as they will be. */
  lines: Line[];
};

export type Permission = "set_price" | "extend" | "redeem" | "refund" | "change_listings" | "read_sales" | "read_customers" | "act_for_customers" | "move_money" | "reserve_as_staff" | "override" | "read_listings" | "cancel_listings" | "serve_self";

/** An RFC 9457 problem. Some codes add fields, such as the `seats` that are `unavailable`. */
export type Problem = {
  /** `price_changed`: what a refund or change would return. */
  amount?: number;
  /** `already_redeemed`: when the pass was let in. */
  at?: string;
  /** `authentication_required`: when the payment is cancelled. */
  authenticate_by?: string;
  /** `unavailable`: how many units are left. */
  available?: number;
  /** `insufficient_balance`: what the wallet holds. */
  balance?: number;
  /** `already_redeemed`: who let it in. */
  by?: string;
  /** `authentication_required`: for Stripe.js. */
  client_secret?: string;
  /** `not_on_sale`: when the sale closed. */
  closes_at?: string;
  code: Code;
  detail: string;
  /** `price_changed`, `wrong_state`: what is or would be owed. */
  due?: number;
  /** The part of the request that is at fault. */
  field?: string;
  /** `already_redeemed`: the line's units that are still unused. */
  left?: number;
  /** `limit_reached`: the limit for one customer. */
  limit?: number;
  /** The listing that the refusal is about. */
  listing?: string;
  /** `below_taken`: the night in question. */
  night?: string;
  /** `unavailable`: those that are full. */
  nights?: string[];
  /** `not_on_sale`: when the sale opens. */
  opens_at?: string;
  /** `insufficient_balance`: what it would need. */
  required?: number;
  /** `wrong_state`: the status now. */
  reservation_status?: Status;
  /** `unavailable`, `below_taken`: those taken. */
  seats?: Seat[];
  status: number;
  /** `below_taken`: the lowest capacity that would do. */
  taken?: number;
  title: string;
  /** `price_changed`: the total now. */
  total?: number;
  /** `version_mismatch`: the version now. */
  version?: number;
};

export type Quote = {
  /** One room for the whole stay, with fees. */
  amount: number;
  /** Null for the standard rate. */
  rate: string | null;
};

/** A price and terms that a line can ask for by name. What it leaves out is as for the listing. */
export type Rate = {
  /** Off each seat, unit or room-night. */
  amount_off?: number | null;
  /** `[]` if only staff may refund it. */
  cancellation?: CancellationStep[] | null;
  deposit_percent?: number | null;
  min_nights?: number | null;
  name: string;
  percent_off?: number | null;
};

/** With neither `seats` nor `quantity`, all of the line that is not yet redeemed. */
export type RedeemRequest = {
  line: string;
  quantity?: number | null;
  seats?: Seat[] | null;
};

/** The reservation, for those who may read it. */
export type Redeemed = Reservation | Party;

/** With neither `seats` nor `quantity`, all that is left of the line. */
export type RefundLine = {
  id: string;
  quantity?: number | null;
  seats?: Seat[] | null;
};

/** With `lines` left out, everything that is left but a spent voucher. With `"lines": []`, money alone. */
export type RefundRequest = {
  /** Staff only. Less than the units cost, to keep a fee. With `"lines": []`, the money to return. */
  amount?: number | null;
  /** Refused with `price_changed` if another amount would go back. */
  expected_amount?: number | null;
  lines?: RefundLine[] | null;
  memo?: string | null;
  /** Staff only. Whether the units go back on sale. If left out, those that were not redeemed do. `true` also puts back units that an earlier refund kept off sale, if it names only such units. */
  restock?: boolean | null;
};

export type Refundable = {
  amount: number;
  /** When that amount changes, or cancelling ends. */
  until: string;
};

export type Refunded = {
  amount: number;
  /** Those of them that did not go back on sale. */
  off_sale?: Units;
  /** Seats, units or rooms. */
  quantity: number;
  seats?: Seat[];
};

export type Reservation = {
  created_at: string;
  customer: string;
  /** On a hold that need not be paid in full: it becomes a sale once `paid` reaches this. */
  deposit?: number;
  /** What is still owed. */
  due: number;
  /** When the hold ends, or would have ended had it not been paid or cancelled. */
  expires_at: string;
  id: string;
  /** Charged beside `total` for units that changes dropped, such as the fee for a swap. */
  kept?: number;
  lines: Line[];
  metadata: Metadata;
  /** Money in, less money out. */
  paid: number;
  payment?: Payment;
  /** Every payment and refund, oldest first. */
  payments: ReservationPayment[];
  /** Until it is paid, the fields above describe the booking as it was. */
  pending_change?: PendingChange;
  reference?: string;
  /** What the owner gets for cancelling all that is left, if they may. Not in events or exports. Only a read by id knows that a cancelled listing keeps no fee. */
  refundable?: Refundable;
  /** Money out, without refunds that failed. */
  refunded: number;
  status: Status;
  total: number;
  version: number;
};

export type ReservationPage = {
  items: Reservation[];
  /** Null on the last page only: a short page may still have a next. */
  next: string | null;
};

/** What it leaves out is kept. */
export type ReservationPatch = {
  lines?: LineNote[];
  /** Replaced whole, so `{}` clears it. */
  metadata?: Metadata | null;
  /** `null` clears it. */
  reference?: string | null;
};

export type ReservationPayment = {
  amount: number;
  balance_after?: number;
  /** Null if Holdfast made it, or if that was not recorded. */
  by: string | null;
  /** Null if it was not recorded. */
  created_at: string | null;
  id: string;
  kind: PaymentKind;
  memo?: string;
  method: Method;
  reference?: string;
  /** That of its entry in the wallet. */
  sequence?: number;
  status: PaymentStatus;
};

export type ReserveRequest = {
  /** Staff only: reserve for this customer. */
  customer?: string | null;
  /** Refused with `price_changed` if the total differs. */
  expected_total?: number | null;
  lines: LineRequest[];
  metadata?: Metadata;
  /** Operators only: lift the window, limit, queue and blocked seats, but not a pause. */
  override?: boolean;
  /** Hold and pay from the wallet in one transaction. */
  pay?: boolean;
  /** Your own order number or email, to search by. */
  reference?: string | null;
};

export type Row = {
  /** The seats that an aisle follows. Seats across an aisle are not neighbours. */
  aisles_after?: string[];
  /** House seats, sold only by an operator's override. */
  blocked?: string[];
  name: string;
  /** In place of the section's. */
  price?: number | null;
  /** By seat, in place of the row's. */
  prices?: Record<string, number>;
  /** Labels in physical order: neighbours in this list sit side by side. */
  seats: string[];
  /** By seat, such as `wheelchair`. A tagged seat is sold only by name, never as best available. */
  tags?: Record<string, string>;
};

export type RowAvailability = {
  /** The seats that an aisle follows. */
  aisles_after?: string[];
  name: string;
  /** Where it differs from the section's. */
  price?: number;
  /** By seat, in place of the row's. */
  prices?: Record<string, number>;
  seats: string[];
  /** By seat. Best available never picks a tagged one. */
  tags?: Record<string, string>;
  /** Held, sold or blocked. */
  taken: string[];
};

/** Whether a listing's terms let customers take units now. */
export type Sale = "open" | "scheduled" | "paused" | "closed" | "cancelled";

export type Sales = {
  /** Only once the listing is cancelled. */
  cancellation?: CancellationProgress;
  currency: string;
  /** Seats, units or rooms in live holds and pending changes. */
  held: number;
  listing: string;
  /** Paid, less refunded. */
  revenue: number;
  /** Those paid for and not refunded. */
  sold: number;
};

/** What a door learns of a reservation's line. */
export type Scan = {
  /** When it was let in. */
  at?: string;
  /** Who let it in. */
  by?: string;
  check_in?: string;
  check_out?: string;
  /** Those of them that are not yet redeemed. */
  left: number;
  line: string;
  listing: string;
  /** The line's seats, units or rooms, without refunded ones. */
  quantity: number;
  /** So that the door can ask for proof of a concession. */
  rate?: string;
  seat?: Seat;
  /** `redeemed`, or `valid` after an undo. A replay shows it as it is now. */
  status: PassStatus;
};

export type ScanRequest = {
  /** As it was scanned. White space is ignored. */
  code: string;
  /** Makes a redeemed pass valid again. */
  undo?: boolean;
};

export type Season = {
  from: string;
  /** For one room and one night. */
  price: number;
  rooms: number;
  /** Exclusive. */
  to: string;
};

/** A night that is not in the calendar yet needs a price along with its rooms. */
export type SeasonPatch = {
  from: string;
  price?: number | null;
  rooms?: number | null;
  /** Exclusive. */
  to: string;
};

export type Seat = {
  row: string;
  seat: string;
  section: string;
};

export type Section = {
  name: string;
  price: number;
  rows: Row[];
};

export type SectionAvailability = {
  available: number;
  name: string;
  price: number;
  rows: RowAvailability[];
};

/** Where staff sign in. */
export type SignIn = {
  /** The console's public client there, if it has one. */
  client_id: string | null;
  /** The OpenID provider whose tokens the API takes. */
  issuer: string;
};

export type Status = "held" | "paying" | "paid" | "expired" | "cancelled" | "refunded";

export type Takings = {
  currency: string;
  from: string;
  /** Payments and top-ups. */
  in: number;
  /** Oldest first. An hour and method in which no money moved has none. */
  items: HourlyTakings[];
  /** Refunds that have not failed. */
  out: number;
  to: string;
  /** The part of `in` that went into wallets. */
  top_ups: number;
};

/** A customer's standing in a queue. */
export type Ticket = {
  /** Until when an admitted customer may reserve. */
  admitted_until?: string;
  /** Null while waiting on a waitlist, a paused sale or units to return, where nobody can know. */
  estimated_wait_seconds: number | null;
  poll_after_seconds: number;
  /** 1 is next, and 0 is no longer waiting. An estimate in a long or fast-growing queue. */
  position: number;
  /** The hold that a waitlist has granted. */
  reservation?: string;
  sold_out: boolean;
  status: TicketStatus;
};

export type TicketStatus = "waiting" | "admitted" | "offered" | "lapsed";

export type TransferRequest = {
  amount: number;
  /** Charge only: take the money from this card. */
  card?: Card | null;
  memo?: string | null;
};

export type Units = {
  /** Seats, units or rooms. */
  quantity: number;
  seats?: Seat[];
};

/** Who can find a listing. */
export type Visibility = "public" | "unlisted" | "draft";

/** One unit of the listing, added to an order, gives this to the lines that it targets. With neither `group` nor `listing`, it targets them all. */
export type Voucher = {
  /** Off the whole order. */
  amount_off?: number | null;
  group?: string | null;
  listing?: string | null;
  percent_off?: number | null;
  /** Whether it stands in for its targets' `opens_at` and queue. */
  presale?: boolean;
};

export type VoucherUse = "claimed" | "applied";

export type Wallet = {
  balance: number;
  currency: string;
  customer: string;
  /** The sequence of the latest entry. */
  version: number;
};

/** Named `seats`, the best `quantity` of seats, a `quantity` of stock, or a stay. */
export type Wish = {
  check_in?: string | null;
  check_out?: string | null;
  /** Only in a change of a paid reservation: the line that this continues. */
  id?: string | null;
  listing?: string;
  /** Your own object, such as a guest's name. A change of a sale that leaves it out keeps it. */
  metadata?: Metadata;
  /** Operators only: the price of each seat, unit or room-night, all in; 0 for a comp. */
  price?: number | null;
  /** Seats, units or rooms. A stay is one room if this is left out. */
  quantity?: number | null;
  /** The name of one of the listing's `rates`. */
  rate?: string | null;
  seats?: Seat[] | null;
  /** Best available: look in this section only. */
  section?: string | null;
  /** Best available: `false` accepts separate seats when no adjacent ones are left. */
  together?: boolean | null;
};
