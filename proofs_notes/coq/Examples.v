(** Each theorem of Statements.v, applied to numbers. Results come from running the rational definitions. *)

From Coq Require Import QArith Qreals.
From Unitfree Require Import Statements.
Local Open Scope R_scope.

(** * Checking assumptions by computation *)

Lemma le_by_computation x y : Qle_bool x y = true -> Q2R x <= Q2R y.
Proof. now rewrite run_leb, leb_iff. Qed.

Lemma normal_by_computation values ddof :
  Qle_bool (1 # 1024) (Rational.variance values ddof) = true -> sigma_is_normal (reals values) ddof.
Proof.
  intros Large%le_by_computation. rewrite run_variance in Large. unfold Q2R at 1 in Large. simpl in Large.
  apply (Rle_trans _ (/ 1024)); [now apply (bpow_le radix2 _ (-10))|].
  rewrite <- (sqrt_square (/ 1024)) by lra. apply sqrt_le_1_alt. lra.
Qed.

(** The kernel computes the left side once, at [Qed]. *)
Ltac compute_it := match goal with |- _ = ?result => vm_cast_no_check (eq_refl result) end.
Ltac each_column j := intros j ?; destruct j as [|[|j]]; [| | simpl in *; lia].

Definition is_positive (x : Q) : bool := negb (Qle_bool x 0).
Definition is_large (x : Q) : bool := Qle_bool (1 # 1024) (Qabs.Qabs x).

Lemma positive_by_computation x : is_positive x = true -> 0 < Q2R x.
Proof. unfold is_positive. now rewrite run_leb, negb_Rlt_bool, ltb_iff, RMicromega.Q2R_0. Qed.

Lemma large_by_computation x e : is_large x = true -> (e <= -10)%Z -> bpow radix2 e <= Rabs (Q2R x).
Proof.
  intros Large%le_by_computation E%(bpow_le radix2). rewrite <- run_abs. unfold Q2R at 1 in Large.
  simpl in Large, E. lra.
Qed.

Lemma no_underflow_by_computation x : is_large x = true -> no_underflow (Q2R x).
Proof. right. now apply large_by_computation. Qed.

Lemma in_range_by_computation format x : is_large x = true -> in_range format (Q2R x).
Proof. right. apply large_by_computation; [easy | now destruct format]. Qed.

Definition is_valid (scale : Scale Q) : bool :=
  let (_, sigma, mismatch_divisor, resolution) := scale in
  is_positive sigma && is_positive mismatch_divisor && Qle_bool 0 resolution && Qle_bool resolution 1.

Lemma valid_by_computation scales : forallb is_valid scales = true -> valid_scales (map real_scale scales).
Proof.
  rewrite forallb_forall. intros Valid. apply Forall_map, Forall_forall. intros [] Scale%Valid.
  unfold is_valid in Scale. rewrite !andb_true_iff in Scale.
  destruct Scale as [[[?%positive_by_computation ?%positive_by_computation] Low%le_by_computation]
    High%le_by_computation].
  rewrite RMicromega.Q2R_0 in Low. rewrite RMicromega.Q2R_1 in High. now repeat split.
Qed.

Lemma fitted_by_computation (options : Options Q) train :
  forallb is_valid (Rational.fit_scales options train) && forallb (fun j =>
    let (column, values) := (Rational.get_column options j, present_values j train) in
    if is_standardised (Column.kind column) then
      (Options.ddof options <? length values)%nat
      && Qle_bool (1 # 1024) (Rational.variance values (Options.ddof options))
      && is_positive (Column.importance column)
      && is_large (Rational.standard_deviation values (Options.ddof options) / Column.importance column)
    else true) (seq 0 (column_count options)) = true ->
  can_be_fitted (real_options options) (map real_cells train).
Proof.
  intros [Valid%valid_by_computation Columns]%andb_true_iff. rewrite run_fit_scales in Valid.
  split; [exact Valid|]. intros j. rewrite run_column_count, run_get_column, <- run_present_values.
  intros J Kind.
  rewrite forallb_forall in Columns. specialize (Columns j ltac:(apply in_seq; lia)).
  cbn [real_column Column.kind Column.importance real_options Options.ddof] in *.
  rewrite Kind, !andb_true_iff in Columns.
  destruct Columns as [[[Fewer%Nat.ltb_lt Sigma] Importance] Quotient].
  split; [rewrite map_length; exact Fewer|]. split; [exact (normal_by_computation _ _ Sigma)|].
  split; [exact (positive_by_computation _ Importance)|]. rewrite <- run_standard_deviation, <- run_div.
  apply (large_by_computation _ _ Quotient). lia.
Qed.

(** * 1. Parts of 1 kg and 100 mm, and of 2 kg and 130 mm, with a query of 1.4 kg and 128 mm *)

Definition parts := [[1; 100]; [2; 130]].
Definition in_grams := map_columns (fun j v => nth j [1000] 1 * v + 0) 2.

Example raw_distance_depends_on_the_unit :
  squared_distance [1.4; 128] [2; 130] [1; 1] < squared_distance [1.4; 128] [1; 100] [1; 1] /\
  squared_distance [1400; 128] [2000; 130] [1; 1] > squared_distance [1400; 128] [1000; 100] [1; 1].
Proof. unfold squared_distance, cell, square. simpl. split_Rabs; lra. Qed.

Example distance_has_no_unit_example :
  let d2 row := squared_distance (in_grams [1.4; 128]) (in_grams row)
    (exact_sigma (map in_grams parts) 2 0) in
  d2 [1; 100] = 928 / 225 /\ d2 [2; 130] = 328 / 225.
Proof.
  cbv beta zeta. unfold in_grams. rewrite !distance_has_no_unit by (each_column j; simpl; lra).
  replace (exact_sigma parts 2 0) with [sqrt (1 / 2 * (1 / 2)); sqrt (15 * 15)].
  - rewrite !sqrt_square by lra. unfold squared_distance, cell, square. simpl. split_Rabs; lra.
  - unfold exact_sigma, per_column, variance, exact_mean, len, square. simpl. unfold cell. simpl.
    apply f_equal2; [|apply f_equal2]; f_equal; field.
Qed.

Example only_a_constant_column_has_no_sigma_example : sqrt (variance [7; 7] 1) = 0.
Proof. apply only_a_constant_column_has_no_sigma; simpl; [lia | intros; lra]. Qed.

(** * 2. Row 2 is a copy of the query, rows 0 and 1 are tied, and row 3 is far *)

Definition train : list (Cells Q) := map (map Some) [[1; 10]; [3; 10]; [2; 10]; [2; 40]]%Q.
Definition query : Cells Q := map Some [2; 10]%Q.
Definition options : Options Q :=
  let column := Column.Build_Column Q Quantity Rational.FLOAT64_RESOLUTION 1%Q Unconstrained in
  {| Options.metric := Euclidean; Options.columns := [column; column]; Options.ddof := 0 |}.
Definition rational_scales :=
  map (fun sigma => Scale.Build_Scale Q Quantity sigma 1%Q (1 # 2 ^ 51)) [1; 13]%Q.
Definition scales := map real_scale rational_scales.
Definition rows := intervals Euclidean scales (map real_cells train) (real_cells query).

Lemma rows_run : rows = real_rows (Rational.intervals Euclidean rational_scales train query).
Proof. symmetry. apply run_intervals. Qed.

Lemma Valid : valid_scales scales.
Proof. apply valid_by_computation. compute_it. Qed.

Example tables_are_well_formed_example : well_formed rows.
Proof. exact (tables_are_well_formed _ _ _ _ Valid). Qed.
Notation Formed := tables_are_well_formed_example.

Lemma two_nearest : nearest rows 2 = [2; 0]%nat.
Proof. rewrite rows_run, <- run_nearest. compute_it. Qed.

Example lists_are_prefixes_example : firstn 2 (ranking rows) = [2; 0]%nat.
Proof. rewrite <- (proj1 (lists_are_prefixes rows 2 Formed)). exact two_nearest. Qed.

Example an_exact_copy_comes_first_example : nearest rows 1 = [2%nat].
Proof.
  apply (an_exact_copy_comes_first _ _ _ _ Valid); [simpl; lia | now right; right |].
  intros [|[|i]] Earlier Copy; [| | lia]; destruct (Copy 0%nat ltac:(simpl; lia)) as [|[|[= Same]]];
    try discriminate; unfold Q2R in Same; simpl in Same; lra.
Qed.

Example only_a_copy_is_at_distance_zero_example :
  surrogate Chebyshev scales [None; Some 10] [Some 7; Some 10] = 0.
Proof. apply (only_a_copy_is_at_distance_zero _ _ _ _ Valid). each_column j; auto. Qed.

Example lists_are_nearly_the_nearest_example :
  let d i := exact_distance Euclidean scales (real_cells query) (nth i (map real_cells train) []) in
  d 0%nat <= 1004 / 1000 * d 1%nat.
Proof. apply (lists_are_nearly_the_nearest _ _ _ _ Valid 2); fold rows; rewrite ?two_nearest; simpl; lia. Qed.

Example far_rows_can_be_discarded_example :
  voters rows 2 = [0; 1; 2]%nat /\ nearest (voting_rows rows 2) 2 = [2; 0]%nat.
Proof.
  split; [rewrite rows_run, <- run_voters; compute_it|]. rewrite <- two_nearest.
  apply far_rows_can_be_discarded;
    [exact Formed | apply well_formed_filter, Formed | simpl; lia | apply incl_refl | apply incl_filter].
Qed.

Example shards_can_be_merged_example :
  nearest (flat_map (candidates 2) [skipn 1 rows; firstn 1 rows]) 2 = [2; 0]%nat.
Proof.
  rewrite <- two_nearest. apply (shards_can_be_merged _ _ _ Formed). cbn [concat].
  now rewrite app_nil_r, Permutation_app_comm, firstn_skipn.
Qed.

Example rows_outside_a_radius_can_be_discarded_example :
  ranking (filter (fun row : Entry R => Rle_bool (low row) (power Euclidean (Q2R 1))) rows) = [2; 0; 1]%nat.
Proof.
  rewrite <- (rows_outside_a_radius_can_be_discarded _ _ _ Formed), rows_run, <- run_within. compute_it.
Qed.

(** * 3. A table of decimals with every kind of column

    The columns are a float32 quantity of importance 3, a float64 quantity with missing cells, a category, an
    unscaled number under a caliper, and a site that must equal the query's. Rows 3 and 4 are not eligible. *)

Definition mixed_options (metric : Metric) : Options Q :=
  let column kind := Column.Build_Column Q kind Rational.FLOAT64_RESOLUTION in
  {| Options.metric := metric;
     Options.columns :=
       [Column.Build_Column Q Quantity Rational.FLOAT32_RESOLUTION 3%Q Unconstrained;
        column Quantity 1%Q Unconstrained; column Category 1%Q Unconstrained;
        column Unscaled (1 # 4) (Caliper 5%Q); column Ignored 0%Q Equal];
     Options.ddof := 1 |}.
Definition format (j : nat) : Format := match j with O => Float32 | _ => Float64 end.

Definition exact_query : Cells Q := map Some [2.25; 10.1; 0; 3; 1]%Q.
Definition exact_train : list (Cells Q) :=
  [[Some 1.5; Some 10.3; Some 0; Some 3; Some 1]; [Some 2.25; None; Some 0; Some 4; Some 1];
   [Some 2.5; Some 10.1; Some 0; Some 3; Some 1]; [Some 9; Some 14.7; Some 1; None; Some 1];
   [Some 2.25; Some 10.1; Some 0; Some 3; Some 2]; [Some 6; Some 12.9; Some 1; Some 1; Some 1]]%Q.

(** The new unit has the factors 10 and 0.1. *)
Definition old_factor (j : nat) : Q := 1.
Definition new_factor (j : nat) : Q := match j with O => 10 | _ => 0.1 end.

Ltac each_quantity j :=
  intros j _ ?; destruct j as [|[|j]]; [| | now destruct j as [|[|[|[|]]]]].

Lemma Exportable metric factor :
  factor = old_factor \/ factor = new_factor ->
  can_be_exported (real_options (mixed_options metric)) format (fun j => Q2R (factor j))
    (map real_cells (exact_query :: exact_train)).
Proof.
  intros Factor. each_quantity j; (split; [|split]).
  1, 4: rewrite run_get_column; apply Req_le; symmetry;
    cbv [real_column Column.resolution Rational.get_column nth
    Options.columns mixed_options Rational.FLOAT32_RESOLUTION Rational.FLOAT64_RESOLUTION]; inwards.
  1, 3: apply positive_by_computation; now destruct Factor as [-> | ->].
  all: rewrite <- run_present_values; intros ? (v & <- & V)%in_map_iff; rewrite <- Q2R_mult;
    apply in_range_by_computation; revert v V; apply forallb_forall; now destruct Factor as [-> | ->].
Qed.

Example multiplying_floats_changes_units_example metric :
  let exact := map real_cells (exact_query :: exact_train) in
  changes_units (real_options (mixed_options metric)) exact
    (map (export (real_options (mixed_options metric)) format (fun j => Q2R (new_factor j))) exact).
Proof. apply multiplying_floats_changes_units, Exportable. now right. Qed.

(** Rounding in fractions. The float32 column has only multiples of 1/4, which that format holds exactly. *)
Definition run_export (factor : nat -> Q) (row : Cells Q) : Cells Q :=
  per_column 5 (fun j => option_map (fun v =>
    match j with 0%nat => factor j * v | 1%nat => Rational.float (factor j * v) | _ =>
      v end)%Q (cell_at j row)).

Definition is_small_quarter (x : Q) : bool :=
  let m := Qround.Qfloor (4 * x) in Qeq_bool x (inject_Z m * (1 # 4)) && (Z.abs m <? 2 ^ 24)%Z.

Lemma quarters_are_float32 x : is_small_quarter x = true -> round_to Float32 (Q2R x) = Q2R x.
Proof.
  intros [Quarter%Qeq_bool_eq%Qeq_eqR Small%Z.ltb_lt]%andb_true_iff.
  apply round_generic, generic_format_FLT; auto with typeclass_instances.
  exists (Float radix2 (Qround.Qfloor (4 * x)) (-2)); [|exact Small | easy].
  rewrite Quarter at 1. rewrite Q2R_mult, run_integer. apply (f_equal (Rmult _)). unfold Q2R. simpl. lra.
Qed.

Lemma exports_run metric factor :
  factor = old_factor \/ factor = new_factor ->
  map (export (real_options (mixed_options metric)) format (fun j => Q2R (factor j)))
    (map real_cells (exact_query :: exact_train)) =
  map real_cells (map (run_export factor) (exact_query :: exact_train)).
Proof.
  intros Factor. rewrite !map_map. apply map_ext_in. intros row Row. unfold run_export.
  erewrite run_per_column by reflexivity. apply per_column_ext. intros j J. rewrite run_cell_at.
  destruct (cell_at j row) as [v|] eqn:Cell; [|reflexivity]. apply (f_equal Some).
  destruct j as [|[|j]]; [| | now destruct j as [|[|[|[|]]]]]; rewrite <- Q2R_mult.
  - apply quarters_are_float32.
    assert (V : In v (present_values 0 (exact_query :: exact_train)))
      by (apply in_flat_map; exists row; rewrite Cell; auto with datatypes).
    clear Cell. revert v V. apply forallb_forall. now destruct Factor as [-> | ->].
  - now rewrite run_float, float_is_round64.
Qed.

Definition old_train := map (run_export old_factor) exact_train.
Definition old_query := run_export old_factor exact_query.
Definition new_train := map (run_export new_factor) exact_train.
Definition new_query := run_export new_factor exact_query.

Example two_exports_differ_by_a_change_of_unit_example metric :
  changes_units (real_options (mixed_options metric))
    (real_cells old_query :: map real_cells old_train) (real_cells new_query :: map real_cells new_train).
Proof.
  change (changes_units (real_options (mixed_options metric))
    (map real_cells (map (run_export old_factor) (exact_query :: exact_train)))
    (map real_cells (map (run_export new_factor) (exact_query :: exact_train)))).
  rewrite <- !(exports_run metric) by auto.
  apply two_exports_differ_by_a_change_of_unit; auto using Exportable.
  each_quantity j; rewrite <- run_present_values; intros ? ? (v & <- & V)%in_map_iff (w & <- & W)%in_map_iff;
    rewrite <- !Q2R_mult.
  - rewrite !quarters_are_float32; [rewrite !Q2R_mult; unfold old_factor; rewrite RMicromega.Q2R_1; lra | |].
    + revert w W. now apply forallb_forall.
    + revert v V. now apply forallb_forall.
  - change (round_to (format 1)) with round64. rewrite <- !float_is_round64, <- !run_float.
    intros Same%eqR_Qeq%Qeq_bool_iff. apply Qeq_eqR, Qeq_bool_iff. revert Same. apply implb_true_iff.
    revert w W. apply forallb_forall. revert v V. apply forallb_forall. compute_it.
Qed.
Notation Units := two_exports_differ_by_a_change_of_unit_example.

(** * 4. That table is certified under each metric *)

Notation new_rows metric :=
  (measured (real_options (mixed_options metric)) (map real_cells new_train) (real_cells new_query)).

Lemma Fit metric : can_be_fitted (real_options (mixed_options metric)) (map real_cells old_train).
Proof. apply fitted_by_computation. compute_it. Qed.

Lemma NewFit metric : can_be_fitted (real_options (mixed_options metric)) (map real_cells new_train).
Proof. apply fitted_by_computation. compute_it. Qed.

Lemma Certifiable : can_certify (real_options (mixed_options Euclidean)) (map real_cells old_train) = true.
Proof. rewrite <- run_can_certify. compute_it. Qed.

Lemma Eligible metric :
  length (measured (real_options (mixed_options metric)) (map real_cells old_train) (real_cells old_query)) =
  4%nat.
Proof. rewrite <- run_measured, map_length. destruct metric; compute_it. Qed.

Example a_certified_column_stays_varying_example :
  is_constant (present_values 1 (map real_cells new_train))
    (Column.resolution (get_column (real_options (mixed_options Euclidean)) 1)) = false.
Proof.
  apply (a_certified_column_stays_varying _ _ _ _ _ (Fit _) (Units _) _ Certifiable);
    [cbv; lia | reflexivity].
Qed.

Example a_certified_list_has_no_unit_example : nearest (new_rows Manhattan) 3 = [2; 0; 1]%nat.
Proof.
  rewrite (a_certified_list_has_no_unit _ _ _ _ _ (Fit _) (Units _) (NewFit _)).
  - rewrite <- run_measured, <- run_nearest. compute_it.
  - rewrite <- run_is_list_certified. compute_it.
Qed.

Example a_certified_mean_has_no_unit_example : voters (new_rows Chebyshev) 2 = [0; 2]%nat.
Proof.
  etransitivity; [apply (a_certified_mean_has_no_unit _ _ _ _ _ (Fit _) (Units _) (NewFit _) INR)|].
  - rewrite Eligible. lia.
  - rewrite <- run_are_voters_certified. compute_it.
  - rewrite <- run_measured, <- run_voters. compute_it.
Qed.

(** Each row is a class of its own, so the tie-break by nearer voters decides. *)
Example a_certified_class_has_no_unit_example :
  elect Euclidean (new_rows Euclidean) (fun i => i) 2 false = 2%nat.
Proof.
  etransitivity; [apply (a_certified_class_has_no_unit _ _ _ _ _ (Fit Euclidean) (Units _) (NewFit _))|].
  - rewrite Eligible. lia.
  - rewrite <- run_is_class_certified. compute_it.
  - rewrite <- run_measured, <- run_elect. compute_it.
Qed.

Example distance_has_no_unit_up_to_rounding_example :
  let options := real_options (mixed_options Euclidean) in
  let distance train query :=
    exact_distance (Options.metric options) (fit_scales options (map real_cells train)) (real_cells query)
      (nth 0 (map real_cells train) []) in
  let delta := Q2R (1 # 1000000) in
  Rabs (distance new_train new_query - distance old_train old_query) <=
  delta * distance old_train old_query + (1 + delta) *
    rounding_norm (Options.metric options) (fit_scales options (map real_cells old_train))
      (fit_changes options (map real_cells old_train)) (real_cells old_query)
        (nth 0 (map real_cells old_train) []).
Proof.
  cbv beta zeta.
  apply (distance_has_no_unit_up_to_rounding _ _ _ _ _ (Fit Euclidean) (Units Euclidean) (NewFit Euclidean)
    0%nat (Q2R (1 # 1000000)) Certifiable).
  - unfold old_train. rewrite !map_length. simpl. lia.
  - now apply Rlt_le, positive_by_computation.
  - rewrite <- run_fit_changes. apply Forall_map, Forall_forall. intros change Change.
    apply le_by_computation.
    revert change Change. apply forallb_forall. compute_it.
Qed.

(** The certificate can also fail. This query is at the edge of a tie between the rows 1 and 2: both rows
    vote in any unit, but neither their order nor the elected class is certified. *)
Example the_edge_of_a_tie_is_not_certified :
  let options := Options.Build_Options Q Euclidean (firstn 1 (Options.columns options)) 0 in
  let (train, query) := ([[Some 1]; [Some 2]]%Q, [Some (Rational.float 1.5000000002328313)]) in
  Rational.is_list_certified options train query 1 = false /\
  Rational.are_voters_certified options train query 2 = true /\
  Rational.is_class_certified options train query (fun i => i) 2 = false.
Proof. split; [|split]; compute_it. Qed.

(** * 5. The rows of section 2 have the classes 5, 7, 7 and 5 *)

Definition labels (i : nat) : nat := nth i [5; 7; 7; 5]%nat 0%nat.
Definition examples : Examples := combine [5; 7; 7; 5]%nat (map real_cells train).

Example votes_ignore_row_order_example :
  elect Euclidean (measured (real_options options) (map snd (rev examples)) (real_cells query))
    (class_of (rev examples)) 2 false = 7%nat.
Proof.
  etransitivity;
    [apply (votes_ignore_row_order examples _ (real_options options)), Permutation_sym, Permutation_rev|].
  cbv beta. change (map snd examples) with (map real_cells train). rewrite <- run_measured, <- run_elect.
  compute_it.
Qed.

Example votes_ignore_class_names_example :
  elect Euclidean rows (fun i => labels i + 100)%nat 2 true = 107%nat.
Proof.
  rewrite (votes_ignore_class_names Euclidean rows labels 2 true (fun c => c + 100)%nat) by lia.
  rewrite rows_run, <- run_finalists. compute_it.
Qed.

Example a_vote_has_a_winner_example :
  In (elect Euclidean rows labels 2 true) (finalists Euclidean rows labels 2 true).
Proof.
  apply (a_vote_has_a_winner _ _ _ _ _ Formed); [simpl; lia|]. intros _ row. rewrite rows_run.
  intros (entry & <- & Entry)%in_map_iff. cbn [real_entry real_ends ends low]. unfold ROOT_SCALE.
  rewrite <- !run_integer, <- run_square, <- Q2R_mult, <- !leb_iff, <- !run_leb, <- orb_true_iff.
  revert entry Entry. apply forallb_forall. compute_it.
Qed.

(** * 6. Floating point *)

Ltac outwards := repeat first
  [rewrite <- run_exact_mean | rewrite <- run_mean | rewrite <- run_transform | rewrite <- run_float
  | rewrite <- Q2R_minus | rewrite <- Q2R_plus | rewrite <- Q2R_mult | rewrite <- run_div].
Ltac in_range := outwards; apply no_underflow_by_computation; compute_it.

Example roots_are_correctly_rounded_example : round64 (sqrt (Q2R 2)) = Q2R (6369051672525773 # 2 ^ 52).
Proof.
  rewrite <- roots_are_correctly_rounded, <- run_rounded_root by (unfold Q2R; simpl; lra). apply Qeq_eqR.
  vm_compute. reflexivity.
Qed.

Example transform_ignores_powers_of_two_example :
  let values := reals [1; 2; 4]%Q in
  let scale v := bpow radix2 3 * v in
  transform (scale (Q2R 5)) (mean (map scale values)) (standard_deviation (map scale values) 1) =
  transform (Q2R 5) (mean values) (standard_deviation values 1).
Proof.
  apply transform_ignores_powers_of_two; [simpl; lia | |].
  2: replace (bpow radix2 3) with (Q2R 8) by apply (run_integer 8).
  2: rewrite <- (run_map Q2R Q2R (Qmult 8)) by apply Q2R_mult.
  all: split; [in_range | split; [apply normal_by_computation; compute_it | in_range]].
Qed.

Example transform_is_accurate_example :
  Rabs (transform (Q2R 5) (Q2R 1) (Q2R 3) - (Q2R 5 - 1.01) / 3.01) <=
  HIGHER_ORDERS * (0.01 + Rabs (Q2R 5 - 1.01) * (0.01 + 3 * ROUNDOFF)) / (3.01 * (1 - 0.01)).
Proof.
  apply transform_is_accurate; [lra | lra | apply Rabs_le; lra | apply Rabs_le; lra | in_range | in_range].
Qed.

Example a_round_trip_is_accurate_example :
  Rabs (inverse_transform (transform (Q2R 5) (Q2R 1) (Q2R 3)) (Q2R 1) (Q2R 3) - Q2R 5) <=
  HIGHER_ORDERS * ROUNDOFF * (3 * Rabs (Q2R 5 - Q2R 1) + Rabs (Q2R 5)).
Proof. apply a_round_trip_is_accurate; [lra | in_range ..]. Qed.

Example a_distance_is_accurate_example :
  let exact := sqrt (squared_distance [1; 2] [4; 8] [3; 7]) in
  Rabs (round53 (sqrt (round53 (float_term 1 4 3 + float_term 2 8 7))) - exact) <=
  (len [3; 7] + 4) * ROUNDOFF * exact.
Proof.
  apply a_distance_is_accurate; [each_column j; unfold cell; simpl; lra | unfold len; simpl; lra |].
  apply (two_parts _ [float_term 1 4 3] [float_term 2 8 7]); [apply Permutation_refl | apply one_term ..].
Qed.

(** * 7. The port *)

Example the_port_computes_the_definitions_example : nearest rows 4 = [2; 0; 1; 3]%nat.
Proof.
  unfold rows, scales.
  rewrite <- (proj1 (the_port_computes_the_definitions Euclidean rational_scales train query [] 0 0 4 0 0 0)).
  compute_it.
Qed.

Example the_port_computes_the_certificates_example :
  is_list_certified (real_options options) (map real_cells train) (real_cells query) 3 = true.
Proof. rewrite <- (proj1 (the_port_computes_the_certificates options train query labels 3)). compute_it. Qed.
