(** The definitions of src/unitfree/reference.py, name for name, except for the Mahalanobis distance, row
    weights, ranks, imputing and matching. They are written once, for any [Numbers].

    Python raises where a list is empty or a divisor is zero. Here the result is then 0, and the
    theorems exclude those inputs. A float has no largest value: the port refuses from 2^1024 up. *)

From Coq Require Import ZArith List Bool.
From Unitfree Require Import Numbers.
Import ListNotations.

Record Interval {T : Set} := { low : T; high : T }.
Arguments Interval : clear implicits.

(** One item of Python's [dict[int, Interval]]. *)
Record Entry {T : Set} := { number : nat; ends :> Interval T }.
Arguments Entry : clear implicits.

Module Change.
  Record Change {T : Set} := { rounding : T; drift : T; alike : bool }.
  Arguments Change : clear implicits.
End Change.
Notation Change := Change.Change.

Inductive Metric := Euclidean | Manhattan | Chebyshev.

Inductive Kind :=
  | Quantity  (** a standardised number, whose unit may change *)
  | Encoded   (** standardised, but without a unit: a boolean, an ordered category, a time or a rank *)
  | Unscaled  (** a number that is not standardised *)
  | Category
  | Ignored.  (** not measured: its importance is 0, or it is constrained to be equal or different *)

Inductive Condition {T : Set} := Unconstrained | Equal | Different | Less | Caliper (width : T).
Arguments Condition : clear implicits.

(** A row or a query. [None] is a missing cell, and a category is any number that stands for it. *)
Notation Cells T := (list (option T)).
Definition cell_at {T} (j : nat) (row : Cells T) : option T := nth j row None.

(** The values that are present in column j. *)
Definition present_values {T} (j : nat) (table : list (Cells T)) : list T :=
  flat_map (fun row => match cell_at j row with Some value => [value] | None => [] end) table.

(** The options of a fit. *)
Module Column.
  Record Column {T : Set} := { kind : Kind; resolution : T; importance : T; condition : Condition T }.
  Arguments Column : clear implicits.
End Column.
Notation Column := Column.Column.

Module Options.
  Record Options {T : Set} := { metric : Metric; columns : list (Column T); ddof : nat }.
  Arguments Options : clear implicits.
End Options.
Notation Options := Options.Options.
Definition column_count {T} (options : Options T) : nat := length (Options.columns options).

(** One fitted column: its items in Python's [categorical], [sigma], [mismatch_divisors] and [resolution]. *)
Module Scale.
  Record Scale {T : Set} := { kind : Kind; sigma : T; mismatch_divisor : T; resolution : T }.
  Arguments Scale : clear implicits.
End Scale.
Notation Scale := Scale.Scale.

(** What one column of a query and a row adds to their distance. *)
Inductive Comparison {T : Set} := Skipped | Mismatch | Values (q x : T).
Arguments Comparison : clear implicits.

Definition is_standardised (kind : Kind) : bool :=
  match kind with Quantity | Encoded => true | _ => false end.
Definition has_unit (kind : Kind) : bool := match kind with Quantity => true | _ => false end.

Definition per_column {A} (width : nat) (value : nat -> A) : list A := map value (seq 0 width).

Definition count {A} (test : A -> bool) (items : list A) : nat := length (filter test items).

Definition lowest (numbers : list nat) : nat := fold_right Nat.min (hd 0 numbers) numbers.

Definition without {T} (chosen : nat) (rows : list (Entry T)) : list (Entry T) :=
  filter (fun row => negb (number row =? chosen)) rows.

Module Definitions (Import N : Numbers).
  Local Open Scope Z_scope.
  Declare Scope number_scope.
  Delimit Scope number_scope with number.
  Local Open Scope number_scope.
  Local Coercion of_Z : Z >-> t.
  Local Infix "+" := add : number_scope.
  Local Infix "-" := sub : number_scope.
  Local Infix "*" := mul : number_scope.
  Local Infix "/" := div : number_scope.
  Local Infix "<=?" := leb : number_scope.
  Local Infix "<?" := ltb : number_scope.
  Local Infix "=?" := eqb : number_scope.

  (** * What Python has built in *)

  Definition cell (j : nat) (row : list t) : t := nth j row (of_Z 0).
  Definition column (j : nat) (table : list (list t)) : list t := map (cell j) table.
  Definition len (values : list t) : t := Z.of_nat (length values).
  Definition square (x : t) : t := x * x.
  Definition sum (values : list t) : t := fold_right add (of_Z 0) values.
  Definition lesser (x y : t) : t := if x <=? y then x else y.
  Definition greater (x y : t) : t := if x <=? y then y else x.
  Definition smallest (values : list t) : t := fold_right lesser (cell 0 values) values.
  Definition largest (values : list t) : t := fold_right greater (cell 0 values) values.

  Fixpoint insert (x : t) (values : list t) : list t :=
    match values with
    | [] => [x]
    | y :: rest => if x <=? y then x :: values else y :: insert x rest
    end.
  Definition sorted (values : list t) : list t := fold_right insert [] values.

  Definition nearest_integer (x : t) : Z :=
    let below := floor x in
    if x - below <? 1 / 2 then below
    else if 1 / 2 <? x - below then Z.succ below
    else if Z.even below then below else Z.succ below.

  (** Every float64 is a whole number of steps of 2^-1074, with at most 53 significant bits. *)
  Definition STEPS : t := 2 ^ 1074.
  Definition float (x : t) : t :=
    let steps := floor (abs x * STEPS) in
    let spare_bits := Z.max 0 (Z.log2 steps - 52)%Z in
    let spacing := 2 ^ spare_bits / STEPS in
    nearest_integer (x / spacing) * spacing.

  (** * Constants *)

  Definition POWERS (metric : Metric) : t := match metric with Euclidean => of_Z 2 | _ => of_Z 1 end.
  Definition FLOAT64_RESOLUTION : t := 1 / 2 ^ 51.
  Definition FLOAT32_RESOLUTION : t := 1 / 2 ^ 22.
  Definition RELATIVE_TOLERANCE : t := 1 / 2 ^ 30.
  Definition INPUT_ERROR_CAP : t := 1 / 2 ^ 8.
  Definition PERTURBATION_FACTOR : t := 101 / 100.
  Definition MAX_SCALE_PERTURBATION : t := 1 / 2 ^ 8.
  Definition MARGIN_FACTOR : t := 1 + 1 / 2 ^ 7.

  (** * Standardising *)

  Definition rounded_root (value : t) : t :=
    let scaled := value * square (2 * STEPS) in
    let below := Z.sqrt (floor scaled) in
    let root := if square below =? scaled then of_Z below else below + 1 / 2 in
    float (root / (2 * STEPS)).

  Definition exact_mean (values : list t) : t := sum values / len values.
  Definition mean (values : list t) : t := float (exact_mean values).

  Definition variance (values : list t) (ddof : nat) : t :=
    let centre := exact_mean values in
    sum (map (fun value => square (value - centre)) values) / (len values - Z.of_nat ddof).

  Definition standard_deviation (values : list t) (ddof : nat) : t := rounded_root (variance values ddof).

  Definition is_constant (values : list t) (resolution : t) : bool :=
    largest values - smallest values <=? resolution * (abs (largest values) + abs (smallest values)).

  Definition transform (value mu sigma : t) : t := float (float (value - mu) / sigma).

  Definition inverse_transform (reduced mu sigma : t) : t := float (float (reduced * sigma) + mu).

  Definition divisor (sigma importance : t) : t := float (sigma / importance).

  Definition compute_mismatch_divisor values (importance : t) (standardised : bool) (resolution : t) : t :=
    if standardised || is_constant values resolution then divisor 1 importance
    else
      let sigma := standard_deviation values 0 in
      divisor (divisor 1 importance) (if sigma =? 0 then of_Z 1 else sigma).

  (** * Distances *)

  Definition power (metric : Metric) (x : t) : t := match metric with Euclidean => square x | _ => x end.

  Definition combine_terms (metric : Metric) (terms : list t) : t :=
    fold_right (match metric with Chebyshev => greater | _ => add end) (of_Z 0) terms.

  Definition compute_difference_and_magnitude (q x sigma : t) : t * t :=
    (abs (q - x) / sigma, (abs q + abs x) / sigma).

  Definition bound_input_error (metric : Metric) (difference magnitude resolution : t) : t :=
    let rounding := resolution * magnitude in
    match metric with Euclidean => difference * rounding | _ => lesser difference (rounding / 2) end.

  Definition compare_cells (kind : Kind) (q x : option t) : Comparison t :=
    match kind, q, x with
    | Ignored, _, _ | _, None, _ => Skipped
    | _, Some _, None => Mismatch
    | Category, Some q, Some x => if q =? x then Skipped else Mismatch
    | _, Some q, Some x => Values q x
    end.

  Definition no_scale : Scale t := Scale.Build_Scale t Ignored 1 1 0.

  (** [part j scale comparison] for each column j, combined as the metric combines its terms. *)
  Definition combine_columns metric (scales : list (Scale t)) (query row : Cells t)
      (part : nat -> Scale t -> Comparison t -> t) : t :=
    combine_terms metric (per_column (length scales) (fun j =>
      let scale := nth j scales no_scale in
      part j scale (compare_cells (Scale.kind scale) (cell_at j query) (cell_at j row)))).

  Definition compute_term (metric : Metric) (scale : Scale t) (comparison : Comparison t) : t :=
    match comparison with
    | Skipped => of_Z 0
    | Mismatch => let term :=
      power metric (1 / Scale.mismatch_divisor scale) in combine_terms metric [term; term]
    | Values q x => power metric (fst (compute_difference_and_magnitude q x (Scale.sigma scale)))
    end.

  Definition compute_input_error (metric : Metric) (scale : Scale t) (comparison : Comparison t) : t :=
    match comparison with
    | Values q x =>
      let (difference, magnitude) := compute_difference_and_magnitude q x (Scale.sigma scale) in
      bound_input_error metric difference magnitude (Scale.resolution scale)
    | _ => of_Z 0
    end.

  Definition surrogate metric (scales : list (Scale t)) (query row : Cells t) : t :=
    combine_columns metric scales query row (fun _ => compute_term metric).

  (** The Euclidean surrogate of two complete numeric rows. *)
  Definition squared_distance (a b sigma : list t) : t :=
    let term j := square (fst (compute_difference_and_magnitude (cell j a) (cell j b) (cell j sigma))) in
    sum (per_column (length sigma) term).

  Definition distance metric (scales : list (Scale t)) (query row : Cells t) : t :=
    let value := surrogate metric scales query row in
    match metric with Euclidean => rounded_root value | _ => float value end.

  Definition interval_around (metric : Metric) (centre input_error : t) : Interval t :=
    let base := centre * POWERS metric / 2 in
    let tolerance := RELATIVE_TOLERANCE * base + lesser (INPUT_ERROR_CAP * base) input_error in
    {| low := centre - tolerance; high := centre + tolerance |}.

  Definition interval metric (scales : list (Scale t)) (query row : Cells t) : Interval t :=
    interval_around metric (surrogate metric scales query row)
      (combine_columns metric scales query row (fun _ => compute_input_error metric)).

  Definition intervals metric (scales : list (Scale t)) (train : list (Cells t)) query : list (Entry t) :=
    map (fun '(i, row) => {| number := i; ends := interval metric scales query row |})
      (combine (seq 0 (length train)) train).

  (** * The neighbour rule *)

  Definition choice (rows : list (Entry t)) : nat :=
    let smallest_high := smallest (map (fun row : Entry t => high row) rows) in
    lowest (map number (filter (fun row : Entry t => low row <=? smallest_high) rows)).

  (** Python takes k items of a lazy ranking. [nearest_begins_the_ranking] shows that this is the same. *)
  Fixpoint nearest (rows : list (Entry t)) (k : nat) : list nat :=
    match k, rows with
    | S later, _ :: _ => let chosen := choice rows in chosen :: nearest (without chosen rows) later
    | _, _ => []
    end.

  Definition ranking (rows : list (Entry t)) : list nat := nearest rows (length rows).

  Definition within (metric : Metric) (rows : list (Entry t)) (radius : t) : list nat :=
    let inside := filter (fun row : Entry t => low row <=? power metric radius) rows in
    filter (fun i => existsb (fun row => Nat.eqb (number row) i) inside) (ranking rows).

  Definition is_eligible (q x : option t) (condition : Condition t) (resolution : t) : bool :=
    match condition, q, x with
    | Unconstrained, _, _ => true
    | Equal, Some q, Some x => x =? q
    | Different, Some q, Some x => negb (x =? q)
    | Less, Some q, Some x => x <? q
    | Caliper caliper, Some q, Some x =>
      let slack := float (float (3 / 2 * resolution) * float (abs q + caliper)) in
      let width := float (caliper + lesser slack (float (caliper / 2 ^ 9))) in
      (float (q - width) <=? x) && (x <=? float (q + width))
    | _, _, _ => false
    end.

  (** * Votes. Class names are numbers, and [labels i] is the class of row i. *)

  Definition voting_rows (rows : list (Entry t)) (k : nat) : list (Entry t) :=
    let kth_high := cell (pred k) (sorted (map (fun row : Entry t => high row) rows)) in
    filter (fun row : Entry t => low row <=? kth_high) rows.

  Definition voters (rows : list (Entry t)) (k : nat) : list nat := map number (voting_rows rows k).

  Definition ROOT_SCALE : t := 2 ^ 2400.
  Definition weight (metric : Metric) (weighted has_exact_match : bool) (end_ : t) : t :=
    if negb weighted then of_Z 1
    else if has_exact_match then (if end_ <=? 0 then of_Z 1 else of_Z 0)
    else match metric with
         | Euclidean => ROOT_SCALE / Z.sqrt (floor (end_ * square ROOT_SCALE)%number)
         | _ => 1 / end_
         end.

  (** The three stages of [elect]. [lows c] and [highs c] are the sorted ends of the voters of class c. *)
  Definition most_votes (weigh : t -> t) (lows highs : nat -> list t) (classes : list nat) : list nat :=
    let threshold := largest (map (fun c => sum (map weigh (highs c))) classes) in
    filter (fun c => threshold <=? sum (map weigh (lows c))) classes.

  Definition nearer_voters (lows highs : nat -> list t) (leaders : list nat) (rank : nat) : list nat :=
    let present := filter (fun c => Nat.ltb rank (length (highs c))) leaders in
    if Nat.eqb (length present) 0 then leaders
    else
      let smallest_high := smallest (map (fun c => cell rank (highs c)) present) in
      filter (fun c => cell rank (lows c) <=? smallest_high) present.

  Definition most_rows (size : nat -> nat) (leaders : list nat) : list nat :=
    filter (fun c => Nat.eqb (size c) (list_max (map size leaders))) leaders.

  Definition members (labels : nat -> nat) (c : nat) (rows : list (Entry t)) : list (Entry t) :=
    filter (fun row => Nat.eqb (labels (number row)) c) rows.

  (** The classes that only their names can separate. *)
  Definition finalists metric (rows : list (Entry t)) (labels : nat -> nat) (k : nat) weighted : list nat :=
    let voting := voting_rows rows k in
    let classes := nodup Nat.eq_dec (map (fun row => labels (number row)) voting) in
    let has_exact_match := existsb (fun row : Entry t => low row <=? 0) voting in
    let lows c := sorted (map (fun row : Entry t => low row) (members labels c voting)) in
    let highs c := sorted (map (fun row : Entry t => high row) (members labels c voting)) in
    let leaders := most_votes (weight metric weighted has_exact_match) lows highs classes in
    let leaders := fold_left (nearer_voters lows highs) (seq 0 (length rows)) leaders in
    most_rows (fun c => length (members labels c rows)) leaders.

  Definition elect metric (rows : list (Entry t)) (labels : nat -> nat) (k : nat) (weighted : bool) : nat :=
    lowest (finalists metric rows labels k weighted).

  (** * The certificate *)

  Definition drift (metric : Metric) (values : list t) (resolution importance : t) : t :=
    let squares := sum (map square values) in
    let condition := rounded_root (squares / (squares - square (sum values) / len values)) in
    let fit_errors := (if importance =? 1 then of_Z 2 else of_Z 4) / 2 ^ 53 in
    PERTURBATION_FACTOR * POWERS metric * (resolution / 2 * condition + fit_errors).

  (** The largest power of two that is at most |value|. Below every positive float it is |value| itself. *)
  Definition compute_binade (value : t) : t :=
    lesser (abs value) (2 ^ Z.log2 (floor (abs value * STEPS)%number) / STEPS).

  Definition bound_term_perturbation metric (q x sigma resolution : t) (change : Change t) : t * t :=
    let (difference, magnitude) := compute_difference_and_magnitude q x sigma in
    let binades := (compute_binade q + compute_binade x) / sigma in
    let shift :=
      if (q =? x) && Change.alike change then of_Z 0 else Change.rounding change *
        (magnitude + binades) / 2 in
    let rounding := resolution * magnitude in
    let term_change := match metric with Euclidean => shift * (2 * difference + shift) | _ => shift end in
    let error_change :=
      match metric with
      | Euclidean => 3 * shift * rounding
      | _ => if difference <=? rounding + shift then shift else shift * resolution
      end in
    ((1 + Change.drift change) * term_change + Change.drift change * power metric difference,
     (1 + Change.drift change) * error_change
       + Change.drift change * bound_input_error metric difference magnitude resolution).

  Definition no_change : Change t :=
    {| Change.rounding := of_Z 0; Change.drift := of_Z 0; Change.alike := true |}.

  Definition bound_perturbation metric (change : Change t) (scale : Scale t) comparison : t * t :=
    match comparison with
    | Values q x => bound_term_perturbation metric q x (Scale.sigma scale) (Scale.resolution scale) change
    | _ => (of_Z 0, of_Z 0)
    end.

  Definition margin metric (scales : list (Scale t)) (changes : list (Change t)) (query row : Cells t) : t :=
    let total part := combine_columns metric scales query row (fun j scale comparison =>
      part (bound_perturbation metric (nth j changes no_change) scale comparison)) in
    MARGIN_FACTOR * (total fst + total snd).

  Fixpoint is_stable (rows : list (Entry t)) (margins : nat -> t) (k : nat) : bool :=
    match k with
    | O => true
    | S later =>
      let threshold := smallest (map (fun row : Entry t => high row + margins (number row)) rows) in
      let could_be_next (row : Entry t) := low row - margins (number row) <=? threshold in
      let chosen := lowest (map number (filter could_be_next rows)) in
      match find (fun row => Nat.eqb (number row) chosen) rows with
      | None => false
      | Some first =>
        let remaining := without chosen rows in
        let could_block (row : Entry t) := high row - margins (number row) <? low first + margins chosen in
        if existsb could_block remaining then false else is_stable remaining margins later
      end
    end.

  Definition sort_endpoints (rows : list (Entry t)) margins (endpoint : Interval t -> t) (sign : Z) :
    list t :=
    sorted (map (fun row : Entry t => endpoint row + sign * margins (number row)) rows).

  Definition possible_voters (rows : list (Entry t)) (margins : nat -> t) (k : nat) : list (Entry t) :=
    let max_kth_high := cell (pred k) (sort_endpoints rows margins high 1) in
    filter (fun row : Entry t => low row - margins (number row) <=? max_kth_high) rows.

  Definition are_voters_stable (rows : list (Entry t)) (margins : nat -> t) (k : nat) : bool :=
    let min_kth_high := cell (pred k) (sort_endpoints rows margins high (-1)) in
    let possible := possible_voters rows margins k in
    Nat.leb (length possible) k
    || forallb (fun row : Entry t => low row + margins (number row) <=? min_kth_high) possible.

  (** At each rank, every leader that could be kept is certainly kept. *)
  Fixpoint is_tie_break_stable (min_lows max_lows min_highs max_highs : nat -> list t) ranks leaders : bool :=
    match ranks with
    | [] => true
    | rank :: later =>
      let present := filter (fun c => Nat.ltb rank (length (max_highs c))) leaders in
      let kept := nearer_voters min_lows max_highs leaders rank in
      let is_unblocked c d := Nat.eqb c d || (cell rank (max_lows c) <=? cell rank (min_highs d)) in
      forallb (fun c => forallb (is_unblocked c) present) kept
      && is_tie_break_stable min_lows max_lows min_highs max_highs later kept
    end.

  Definition is_class_stable (rows : list (Entry t)) (margins : nat -> t) labels (k : nat) : bool :=
    let voting := voting_rows rows k in
    let classes := nodup Nat.eq_dec (map (fun row => labels (number row)) voting) in
    let endpoints endpoint sign c := sort_endpoints (members labels c voting) margins endpoint sign in
    let leaders := most_votes (fun _ => of_Z 1) (endpoints low (-1)%Z) (endpoints high 1%Z) classes in
    are_voters_stable rows margins k
    && is_tie_break_stable (endpoints low (-1)%Z) (endpoints low 1%Z) (endpoints high (-1)%Z)
         (endpoints high 1%Z) (seq 0 (length rows)) leaders.

  (** * From a table to an answer: how the library puts the definitions together *)

  Definition get_column (options : Options t) (j : nat) : Column t :=
    nth j (Options.columns options) (Column.Build_Column t Ignored 0 1 Unconstrained).

  Definition fit_scale (ddof : nat) (column : Column t) (values : list t) : Scale t :=
    let (kind, resolution, importance, _) := column in
    match kind with
    | Ignored => no_scale
    | _ =>
      let sigma := if is_standardised kind then standard_deviation values ddof else of_Z 1 in
      let is_unitless := match kind with Unscaled => false | _ => true end in
      {| Scale.kind := kind;
         Scale.sigma := divisor sigma importance;
         Scale.mismatch_divisor := compute_mismatch_divisor values importance is_unitless resolution;
         Scale.resolution := resolution |}
    end.

  Definition fit_scales (options : Options t) (train : list (Cells t)) : list (Scale t) :=
    per_column (column_count options) (fun j =>
      fit_scale (Options.ddof options) (get_column options j) (present_values j train)).

  Definition satisfies_constraints (options : Options t) (query row : Cells t) : bool :=
    forallb (fun j =>
      let column := get_column options j in
      is_eligible (cell_at j query) (cell_at j row) (Column.condition column) (Column.resolution column))
      (seq 0 (column_count options)).

  (** The interval of each eligible row. σ comes from all the rows. *)
  Definition measured (options : Options t) (train : list (Cells t)) (query : Cells t) : list (Entry t) :=
    filter (fun row => satisfies_constraints options query (nth (number row) train []))
      (intervals (Options.metric options) (fit_scales options train) train query).

  Definition fit_change (metric : Metric) (column : Column t) (values : list t) : Change t :=
    if is_standardised (Column.kind column) then
      {| Change.rounding := Column.resolution column / 2;
         Change.drift := drift metric values (Column.resolution column) (Column.importance column);
         Change.alike := true |}
    else no_change.

  Definition fit_changes (options : Options t) (train : list (Cells t)) : list (Change t) :=
    per_column (column_count options) (fun j =>
      fit_change (Options.metric options) (get_column options j) (present_values j train)).

  Definition compute_margins (options : Options t) (train : list (Cells t)) query : nat -> t :=
    let margin_of := margin (Options.metric options) (fit_scales options train)
      (fit_changes options train) query in
    let margins := map margin_of train in
    fun i => nth i margins (of_Z 0).

  Definition can_certify (options : Options t) (train : list (Cells t)) : bool :=
    forallb (fun change => Change.drift change <=? MAX_SCALE_PERTURBATION) (fit_changes options train)
    && forallb (fun column =>
         match Column.condition column with Unconstrained => true | _ =>
           negb (has_unit (Column.kind column)) end)
         (Options.columns options).

  (** The flag [stable] of [nearest], of a regressor's [voters], and of a classifier's [voters]. *)
  Definition is_list_certified options train query (k : nat) : bool :=
    can_certify options train && is_stable (measured options train query)
      (compute_margins options train query) k.

  Definition are_voters_certified options train query (k : nat) : bool :=
    can_certify options train
    && are_voters_stable (measured options train query) (compute_margins options train query) k.

  Definition is_class_certified options train query (labels : nat -> nat) (k : nat) : bool :=
    can_certify options train
    && is_class_stable (measured options train query) (compute_margins options train query) labels k.
End Definitions.

Module Real := Definitions RealNumbers.
Module Rational := Definitions RationalNumbers.
