(** What is proved, without the proofs. Examples.v applies each theorem to numbers, under the same name
    followed by [_example], which shows that its assumptions can be met.

    Read [A -> B] as "if A then B", [f x y] as f(x, y), [map f xs] as [f(x) for x in xs], and [nth i xs _] as
    xs[i]. Values are real numbers, so every float is one. A table is a list of rows, and [Permutation a b]
    says that a is b in some order. Names from reference.py mean what they mean there.

    [options] holds the metric (Euclidean, Manhattan or Chebyshev), ddof, and each column's kind, ε,
    importance and constraint. [scales] are the fitted columns. Any cell may be missing. *)

From Coq Require Import QArith Qreals.
From Unitfree Require Export Exports Votes ErrorBounds Execution.
Local Open Scope R_scope.

(** * 1. In exact arithmetic, the standardised distance has no unit

    [exact_sigma] is σ before rounding. [map_columns f width row] applies [f j] to column j. *)

Theorem distance_has_no_unit : forall train width ddof (factor offset : nat -> R) a b,
  (forall j, (j < width)%nat -> factor j <> 0) ->
  let converted := map_columns (fun j v => factor j * v + offset j) width in
  squared_distance (converted a) (converted b) (exact_sigma (map converted train) width ddof) =
  squared_distance a b (exact_sigma train width ddof).
Proof. exact distance_ignores_affine_maps. Qed.

Theorem only_a_constant_column_has_no_sigma : forall values ddof,
  (ddof < length values)%nat ->
  sqrt (variance values ddof) = 0 <-> forall x y, In x values -> In y values -> x = y.
Proof. exact sigma_is_zero_iff_constant. Qed.

(** * 2. The neighbour rule

    [well_formed rows]: no two rows have one number, and each low is at most its high.
    [valid_scales scales]: every divisor is positive, and every ε is from 0 to 1. *)

Theorem tables_are_well_formed : forall metric scales train query,
  valid_scales scales -> well_formed (intervals metric scales train query).
Proof. exact intervals_well_formed. Qed.

Theorem lists_are_prefixes : forall rows k,
  well_formed rows ->
  nearest rows k = firstn k (ranking rows) /\ Permutation (ranking rows) (map number rows).
Proof. split; [now apply nearest_begins_the_ranking | now apply ranking_lists_each_row_once]. Qed.

(** Of the rows that equal the query in every measured cell that it has, the lowest-numbered comes first. *)
Theorem an_exact_copy_comes_first : forall metric scales train query,
  valid_scales scales -> forall copy,
  (copy < length train)%nat -> is_copy scales query (nth copy train []) ->
  (forall i, (i < copy)%nat -> ~ is_copy scales query (nth i train [])) ->
  nearest (intervals metric scales train query) 1 = [copy].
Proof. exact first_exact_copy_comes_first. Qed.

Theorem only_a_copy_is_at_distance_zero : forall metric scales query row,
  valid_scales scales -> surrogate metric scales query row = 0 <-> is_copy scales query row.
Proof. exact surrogate_zero. Qed.

(** A listed row is at most 0.4% farther than any row that is left out. *)
Theorem lists_are_nearly_the_nearest : forall metric scales train query,
  valid_scales scales -> forall k listed other,
  let neighbours := nearest (intervals metric scales train query) k in
  let d i := exact_distance metric scales query (nth i train []) in
  In listed neighbours -> (other < length train)%nat -> ~ In other neighbours ->
  d listed <= 1004 / 1000 * d other.
Proof. exact listed_rows_are_nearly_the_nearest. Qed.

(** Any part of the rows, in any order, gives the same list if it holds every row whose low is at most
    the k-th smallest high. Those are the [voting_rows]. *)
Theorem far_rows_can_be_discarded : forall rows kept k,
  well_formed rows -> well_formed kept -> (1 <= k <= length rows)%nat ->
  incl (voting_rows rows k) kept -> incl kept rows -> nearest kept k = nearest rows k.
Proof. exact discarding_changes_no_list. Qed.

(** A shard's [candidates] are its own voting rows, or all its rows if it has fewer than k. *)
Theorem shards_can_be_merged : forall rows shards k,
  well_formed rows -> Permutation rows (concat shards) ->
  nearest (flat_map (candidates k) shards) k = nearest rows k.
Proof. exact merging_shards_gives_the_whole_list. Qed.

Theorem rows_outside_a_radius_can_be_discarded : forall metric rows radius,
  well_formed rows ->
  within metric rows radius =
  ranking (filter (fun row : Entry R => Rle_bool (low row) (power metric radius)) rows).
Proof. exact within_ranks_its_own_rows. Qed.

(** * 3. What counts as a change of unit

    - [changes_units options rows new_rows]: each column of kind [Quantity] is multiplied by some positive
      factor, with an error of up to two roundings. Equal values stay equal, and no other cell changes.
    - [export options format factor row]: each quantity j times [factor j], rounded once to [format j],
      which is [Float64], [Float32] or [Float16].
    - [can_be_exported]: each ε is at least its format's, each factor is positive, no product is subnormal.
    - [merges_no_values]: different values of a column round to different floats. *)

Theorem multiplying_floats_changes_units : forall options format factor rows,
  can_be_exported options format factor rows ->
  changes_units options rows (map (export options format factor) rows).
Proof. exact rounded_products_change_units. Qed.

(** [exact] holds any real numbers, such as decimals. They are typed once in each of two units. *)
Theorem two_exports_differ_by_a_change_of_unit : forall options format old new exact,
  can_be_exported options format old exact -> can_be_exported options format new exact ->
  merges_no_values options format old exact ->
  changes_units options (map (export options format old) exact) (map (export options format new) exact).
Proof. exact rounded_exports_change_units. Qed.

(** * 4. The certificate

    - [measured] fits each divisor, rounds it to float64, and gives the interval of each eligible row.
    - [can_be_fitted]: the fitted scales are valid. A standardised column has more values than ddof, and
      neither its σ nor σ/importance is subnormal.
    - [can_certify]: no column's [drift] exceeds [MAX_SCALE_PERTURBATION], and no quantity has a constraint.
    - [is_list_certified], [are_voters_certified] and [is_class_certified] add [is_stable],
      [are_voters_stable] and [is_class_stable], with each row's [margin]. *)

Section ChangeOfUnit.
  Variables (options : Options R) (train new_train : list (Cells R)) (query new_query : Cells R).
  Hypothesis Fit : can_be_fitted options train.
  Hypothesis Units : changes_units options (query :: train) (new_query :: new_train).

  (** So the new fit neither refuses nor drops a column as constant. *)
  Theorem a_certified_column_stays_varying : forall j,
    can_certify options train = true ->
    (j < column_count options)%nat -> is_standardised (Column.kind (get_column options j)) = true ->
    is_constant (present_values j new_train) (Column.resolution (get_column options j)) = false.
  Proof. exact (certified_columns_stay_varying _ _ _ _ _ Fit Units). Qed.

  Hypothesis NewFit : can_be_fitted options new_train.
  Let metric := Options.metric options.
  Let rows := measured options train query.
  Let new_rows := measured options new_train new_query.

  Theorem a_certified_list_has_no_unit : forall k,
    is_list_certified options train query k = true -> nearest new_rows k = nearest rows k.
  Proof. exact (certified_lists_are_invariant _ _ _ _ _ Fit Units NewFit). Qed.

  Theorem a_certified_mean_has_no_unit : forall (targets : nat -> R) k,
    (1 <= k <= length rows)%nat -> are_voters_certified options train query k = true ->
    voters new_rows k = voters rows k /\
    mean (map targets (voters new_rows k)) = mean (map targets (voters rows k)).
  Proof.
    intros targets k K Certified. unfold new_rows.
    now rewrite (certified_voters_are_invariant _ _ _ _ _ Fit Units NewFit k K Certified).
  Qed.

  (** [false] selects uniform weights. *)
  Theorem a_certified_class_has_no_unit : forall labels k,
    (1 <= k <= length rows)%nat -> is_class_certified options train query labels k = true ->
    elect metric new_rows labels k false = elect metric rows labels k false.
  Proof. exact (certified_classes_are_invariant _ _ _ _ _ Fit Units NewFit). Qed.

  (** Section 1 in floating point. [rounding_norm] is the metric's norm of ε/2·(|q| + |x|)/σ over the
      standardised columns, and [delta] bounds their drifts. *)
  Theorem distance_has_no_unit_up_to_rounding : forall i delta,
    can_certify options train = true -> (i < length train)%nat -> 0 <= delta ->
    Forall (fun change => Change.drift change <= delta) (fit_changes options train) ->
    let scales := fit_scales options train in
    let old := exact_distance metric scales query (nth i train []) in
    let new := exact_distance metric (fit_scales options new_train) new_query (nth i new_train []) in
    let rounding := rounding_norm metric scales (fit_changes options train) query (nth i train []) in
    Rabs (new - old) <= delta * old + (1 + delta) * rounding.
  Proof. exact (converted_distance_error _ _ _ _ _ Fit Units NewFit). Qed.
End ChangeOfUnit.

(** * 5. Votes

    An example is a class and a row. The scales are fitted again on the shuffled table. *)

Theorem votes_ignore_row_order : forall (examples shuffled : Examples) options query k weighted,
  Permutation shuffled examples ->
  let rows table := measured options (map snd table) query in
  let predict table := elect (Options.metric options) (rows table) (class_of table) k weighted in
  Permutation (map (example shuffled) (voters (rows shuffled) k))
              (map (example examples) (voters (rows examples) k)) /\
  predict shuffled = predict examples.
Proof. exact row_order_changes_no_vote. Qed.

(** The [finalists] are tied on votes, on the nearness of their voters and on their numbers of rows.
    Under new names the same classes are finalists, and the one whose new name is lowest wins. *)
Theorem votes_ignore_class_names : forall metric rows labels k weighted rename,
  (forall c d, rename c = rename d -> c = d) ->
  elect metric rows (fun i => rename (labels i)) k weighted =
  lowest (map rename (finalists metric rows labels k weighted)).
Proof. exact class_names_decide_only_the_last_tie. Qed.

(** There is always a finalist, and each has a voter. [can_be_weighed]: no low lies between 0 and 2^-4800. *)
Theorem a_vote_has_a_winner : forall metric rows labels k weighted,
  well_formed rows -> (1 <= k <= length rows)%nat -> (weighted = true -> can_be_weighed rows) ->
  In (elect metric rows labels k weighted) (finalists metric rows labels k weighted) /\
  incl (finalists metric rows labels k weighted) (map labels (voters rows k)).
Proof. exact the_elected_class_has_a_voter. Qed.

(** * 6. Floating point. [ROUNDOFF] is 2^-53, and [HIGHER_ORDERS] is 1 + 2^-20. *)

Theorem roots_are_correctly_rounded : forall value, 0 <= value -> rounded_root value = round64 (sqrt value).
Proof. exact rounded_root_is_round64. Qed.

(** [fits_without_underflow]: neither the mean, nor σ, nor the value less the mean underflows. *)
Theorem transform_ignores_powers_of_two : forall values ddof value e,
  let scale v := bpow radix2 e * v in
  (ddof < length values)%nat ->
  fits_without_underflow values ddof value -> fits_without_underflow (map scale values) ddof (scale value) ->
  transform (scale value) (mean (map scale values)) (standard_deviation (map scale values) ddof) =
  transform value (mean values) (standard_deviation values ddof).
Proof. exact powers_of_two_change_no_bit. Qed.

Theorem transform_is_accurate : forall value mu sigma fitted_mu fitted_sigma A B,
  0 < sigma -> B < 1 -> Rabs (fitted_mu - mu) <= A -> Rabs (fitted_sigma - sigma) <= B * sigma ->
  no_underflow (value - fitted_mu) -> no_underflow (Real.float (value - fitted_mu) / fitted_sigma) ->
  Rabs (transform value fitted_mu fitted_sigma - (value - mu) / sigma) <=
  HIGHER_ORDERS * (A + Rabs (value - mu) * (B + 3 * ROUNDOFF)) / (sigma * (1 - B)).
Proof. exact transform_error. Qed.

Theorem a_round_trip_is_accurate : forall value mu sigma,
  sigma <> 0 ->
  let reduced := transform value mu sigma in
  no_underflow (value - mu) -> no_underflow (Real.float (value - mu) / sigma) ->
  no_underflow (reduced * sigma) -> no_underflow (Real.float (reduced * sigma) + mu) ->
  Rabs (inverse_transform reduced mu sigma - value) <=
  HIGHER_ORDERS * ROUNDOFF * (3 * Rabs (value - mu) + Rabs value).
Proof. exact round_trip_error. Qed.

(** [round53] is float64 without underflow. [float_term] rounds σ, the difference, the quotient and the
    square. [float_sum] adds the terms in any order, and rounds each sum. *)
Theorem a_distance_is_accurate : forall a b sigma total,
  positive_sigma sigma -> len sigma <= 2 ^ 26 ->
  float_sum (per_column (length sigma) (fun j => float_term (cell j a) (cell j b) (cell j sigma))) total ->
  let exact := sqrt (squared_distance a b sigma) in
  Rabs (round53 (sqrt total) - exact) <= (len sigma + 4) * ROUNDOFF * exact.
Proof. exact distance_error. Qed.

(** * 7. The port runs these definitions

    It computes with fractions, and [Q2R] reads a fraction as a real number. *)

Theorem the_port_computes_the_definitions :
  forall metric scales train query values epsilon ddof k value mu deviation,
  Rational.nearest (Rational.intervals metric scales train query) k =
    nearest (intervals metric (map real_scale scales) (map real_cells train) (real_cells query)) k /\
  Rational.is_constant values epsilon = is_constant (reals values) (Q2R epsilon) /\
  Q2R (Rational.mean values) = round64 (exact_mean (reals values)) /\
  Q2R (Rational.standard_deviation values ddof) = standard_deviation (reals values) ddof /\
  Q2R (Rational.transform value mu deviation) = round64 (round64 (Q2R value - Q2R mu) / Q2R deviation).
Proof.
  intros.
  rewrite run_nearest, run_intervals, run_is_constant, run_mean, run_standard_deviation, run_transform.
  now rewrite <- !float_is_round64.
Qed.

Theorem the_port_computes_the_certificates : forall options train query labels k,
  let '(o, t, q) := (real_options options, map real_cells train, real_cells query) in
  Rational.is_list_certified options train query k = is_list_certified o t q k /\
  Rational.are_voters_certified options train query k = are_voters_certified o t q k /\
  Rational.is_class_certified options train query labels k = is_class_certified o t q labels k.
Proof.
  intros. split; [apply run_is_list_certified|].
  split; [apply run_are_voters_certified | apply run_is_class_certified].
Qed.
