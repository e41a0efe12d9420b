(** From a table to its conversion and a new fit: every endpoint stays within its margin. *)

From Unitfree Require Export Certificate.

Implicit Types (options : Options R) (train rows : list (Cells R)) (query row : Cells R).

(** Unfolding these would compute with integers of a thousand bits. *)
Local Opaque drift divisor standard_deviation compute_binade.

(** [conversion j] is applied to the value in column j. A missing cell stays missing. *)
Definition convert options (conversion : nat -> R -> R) row : Cells R :=
  per_column (column_count options) (fun j => option_map (conversion j) (cell_at j row)).

(** Each quantity is multiplied by a positive factor, with two roundings. No other column changes. *)
Definition is_unit_conversion options (conversion : nat -> R -> R) rows : Prop :=
  forall j, (j < column_count options)%nat ->
    let column := get_column options j in
    if has_unit (Column.kind column) then
      exists factor, 0 < factor /\
        forall v, In v (present_values j rows) ->
        converts (Column.resolution column / 2) factor v (conversion j v)
    else forall v, conversion j v = v.

Definition changes_units options rows (new_rows : list (Cells R)) : Prop :=
  exists conversion, new_rows = map (convert options conversion) rows /\
  is_unit_conversion options conversion rows.

Definition can_be_fitted options train : Prop :=
  valid_scales (fit_scales options train) /\
  forall j, (j < column_count options)%nat -> is_standardised (Column.kind (get_column options j)) = true ->
    can_be_standardised (present_values j train) (Options.ddof options)
      (Column.importance (get_column options j)).

Lemma cell_at_convert options conversion row j :
  (j < column_count options)%nat ->
  cell_at j (convert options conversion row) = option_map (conversion j) (cell_at j row).
Proof. intros. unfold cell_at at 1, convert. now rewrite nth_per_column. Qed.

Lemma present_values_convert options conversion rows j :
  (j < column_count options)%nat ->
  present_values j (map (convert options conversion) rows) = map (conversion j) (present_values j rows).
Proof.
  intros J. induction rows as [|row rows IH]; [easy|]. simpl. rewrite IH, map_app, cell_at_convert by easy.
  now destruct (cell_at j row).
Qed.

Lemma in_present_values rows row j v : In row rows -> cell_at j row = Some v -> In v (present_values j rows).
Proof. intros Row Cell. apply in_flat_map. exists row. rewrite Cell. auto with datatypes. Qed.

Lemma converts_identity rounding v : 0 <= rounding -> converts rounding 1 v v.
Proof.
  intros. unfold converts. rewrite Rminus_diag_eq, Rabs_R0 by lra. assert (Binade := binade_bounds v). nra.
Qed.

Lemma measured_well_formed options train query :
  valid_scales (fit_scales options train) -> well_formed (measured options train query).
Proof. intros. now apply well_formed_filter, intervals_well_formed. Qed.

(** * One column *)

Lemma standardised_comparison metric ddof (column : Column R) values conversion factor q x :
  let change := fit_change metric column values in
  let scale := fit_scale ddof column values in
  let new_scale := fit_scale ddof column (map conversion values) in
  is_standardised (Column.kind column) = true -> valid_scale scale -> 0 < factor ->
  can_be_standardised values ddof (Column.importance column) ->
  can_be_standardised (map conversion values) ddof (Column.importance column) ->
  Change.drift change <= MAX_SCALE_PERTURBATION ->
  (forall v, In v values \/ q = Some v \/ x = Some v ->
     converts (Column.resolution column / 2) factor v (conversion v)) ->
  allowed_comparison metric change scale new_scale (compare_cells (Scale.kind scale) q x)
    (compare_cells (Scale.kind new_scale) (option_map conversion q) (option_map conversion x)).
Proof.
  destruct column as [kind resolution importance condition]. unfold fit_change.
  cbn [Column.kind Column.resolution Column.importance]. intros Kind. rewrite Kind.
  assert (Scale : forall values,
    fit_scale ddof (Column.Build_Column R kind resolution importance condition) values =
    Scale.Build_Scale R kind (divisor (standard_deviation values ddof) importance)
      (divisor 1 importance) resolution)
    by (destruct kind; (discriminate || reflexivity)).
  rewrite !Scale. intros (_ & _ & Resolution) Factor Fit NewFit Drift Converts.
  cbn [Scale.kind Scale.resolution Change.drift] in *.
  replace (compare_cells kind) with (compare_cells Quantity) by (clear - Kind; now destruct kind).
  destruct q as [q|], x as [x|]; cbn [compare_cells option_map allowed_comparison Scale.mismatch_divisor];
    [|reflexivity | exact I ..].
  split; [cbn [Scale.resolution]; reflexivity|]. unfold allowed.
  cbn [Change.rounding Change.drift Scale.sigma].
  split; [lra|]. split; [now intros _ ->|]. exists factor. do 3 (split; [now auto|]).
  apply (drift_covers_a_new_fit _ _ (proj1 Fit) (proj1 (proj2 Fit)) _ _ _ _ _ (proj1 Resolution) Factor);
    [|exact Fit | exact NewFit | exact Drift].
  intros. apply converts_relative; auto. lra.
Qed.

Lemma unchanged_comparison metric scale q x :
  valid_scale scale ->
  allowed_comparison metric no_change scale scale (compare_cells (Scale.kind scale) q x)
    (compare_cells (Scale.kind scale) q x).
Proof.
  intros (Sigma & _). destruct compare_cells; try reflexivity. split; [easy|]. split; [simpl; lra|].
  split; [easy|]. exists 1. repeat split; try apply converts_identity, Rle_refl; [lra|].
  replace (1 * _ / _) with 1 by (field; lra). apply Rabs_le. destruct metric; simpl; unfold square; lra.
Qed.

(** * The whole table *)

Section Conversion.
  Variables (options : Options R) (train : list (Cells R)) (query : Cells R) (conversion : nat -> R -> R).
  Let converted := convert options conversion.
  Let metric := Options.metric options.
  Hypothesis Fit : can_be_fitted options train.
  Hypothesis Certifiable : can_certify options train = true.
  Hypothesis Units : is_unit_conversion options conversion (query :: train).

  Lemma drift_is_small j :
    (j < column_count options)%nat ->
    Change.drift (fit_change metric (get_column options j) (present_values j train)) <=
    MAX_SCALE_PERTURBATION.
  Proof.
    intros J. destruct (andb_prop _ _ Certifiable) as [Drift _]. rewrite forallb_forall in Drift.
    apply leb_iff, Drift, in_map_iff. exists j. rewrite in_seq. split; [easy | lia].
  Qed.

  Lemma fitted_scale_is_valid j :
    (j < column_count options)%nat ->
    valid_scale (fit_scale (Options.ddof options) (get_column options j) (present_values j train)).
  Proof. intros J. generalize (valid_nth _ j (proj1 Fit)). unfold fit_scales. now rewrite nth_per_column. Qed.

  Lemma standardised_column_converts j :
    (j < column_count options)%nat -> is_standardised (Column.kind (get_column options j)) = true ->
    0 <= Column.resolution (get_column options j) /\
    exists factor, 0 < factor /\ forall v, In v (present_values j (query :: train)) ->
      converts (Column.resolution (get_column options j) / 2) factor v (conversion j v).
  Proof.
    intros J. generalize (Units j J), (fitted_scale_is_valid j J). cbv zeta.
    destruct (get_column options j) as [[] resolution ? ?]; try discriminate;
      intros Unit (_ & _ & Resolution) _; simpl in Resolution; (split; [easy|]); [exact Unit|].
    exists 1. split; [lra|]. intros v _. rewrite (Unit v). apply converts_identity. simpl. lra.
  Qed.

  Theorem certified_columns_do_not_become_constant j :
    (j < column_count options)%nat -> is_standardised (Column.kind (get_column options j)) = true ->
    is_constant (present_values j (map converted train)) (Column.resolution (get_column options j)) = false.
  Proof.
    intros J Kind. destruct (standardised_column_converts j J Kind)
      as (Resolution & factor & Factor & Converts).
    destruct (proj2 Fit j J Kind) as (Fewer & Normal & _). assert (Drift := drift_is_small j J).
    unfold fit_change in Drift. rewrite Kind in Drift. unfold converted.
    rewrite present_values_convert by easy.
    eapply (small_drift_keeps_a_column_varying _ _ Fewer Normal _ _ _ factor _ Resolution Factor);
      [|exact Drift].
    intros. apply converts_relative, Converts; [lra | easy | now apply in_or_app; right].
  Qed.

  Lemma constraints_are_unchanged row :
    satisfies_constraints options (converted query) (converted row) = satisfies_constraints options query row.
  Proof.
    apply forallb_ext_in. intros j [_ J]%in_seq. unfold converted. rewrite !cell_at_convert by easy.
    destruct (andb_prop _ _ Certifiable) as [_ Unitless]. rewrite forallb_forall in Unitless.
    generalize (Units j J), (Unitless (get_column options j) ltac:(now apply nth_In)). cbv zeta.
    destruct has_unit; [now destruct Column.condition|]. intros Same _.
    destruct (cell_at j query), (cell_at j row); cbn [option_map]; now rewrite ?Same.
  Qed.

  Hypothesis NewFit : can_be_fitted options (map converted train).

  Lemma conversion_is_allowed row :
    In row train ->
    allowed_row metric (fit_scales options train) (fit_scales options (map converted train))
      (fit_changes options train) query (converted query) row (converted row).
  Proof.
    intros Row j. unfold fit_scales, fit_changes. rewrite per_column_length. intros J.
    assert (New := proj2 NewFit j J). unfold converted in *.
    rewrite !nth_per_column, !cell_at_convert, present_values_convert in * by easy.
    destruct (is_standardised (Column.kind (get_column options j))) eqn:Kind.
    - destruct (standardised_column_converts j J Kind) as (_ & factor & Factor & Converts).
      apply (standardised_comparison _ _ _ _ _ factor); auto using fitted_scale_is_valid, drift_is_small.
      + now apply Fit.
      + intros v [V|[V|V]]; apply Converts; [now apply in_or_app; right | |];
          eauto using in_present_values with datatypes.
    - assert (Same : forall v, conversion j v = v).
      { generalize (Units j J). cbv zeta. now destruct Column.kind. }
      assert (Cell : forall q, option_map (conversion j) q = q) by (intros [q|]; simpl; now rewrite ?Same).
      unfold fit_change. rewrite Kind, (map_ext _ _ Same), map_id, !Cell.
      now apply unchanged_comparison, fitted_scale_is_valid.
  Qed.

  Lemma same_width : length (fit_scales options (map converted train)) = length (fit_scales options train).
  Proof. unfold fit_scales. now rewrite !per_column_length. Qed.

  Theorem conversion_stays_within_the_margins :
    perturbed (compute_margins options train query) (measured options train query)
      (measured options (map converted train) (converted query)).
  Proof.
    split; [apply measured_well_formed, Fit|]. split; [apply measured_well_formed, NewFit|].
    exists (fun i => interval metric (fit_scales options (map converted train)) (converted query)
                       (converted (nth i train []))). split.
    - unfold measured, move. rewrite !intervals_by_number, !filter_map, map_map, map_length. cbn [number].
      rewrite (filter_ext_in _ (fun i => satisfies_constraints options query (nth i train []))).
      + apply map_ext_in. intros i [_ I]%incl_filter%in_seq. now rewrite (nth_map_inside _ _ _ []).
      + intros i [_ I]%in_seq. now rewrite (nth_map_inside _ _ _ []), constraints_are_unchanged.
    - intros ? (i & -> & I)%incl_filter%in_intervals. unfold compute_margins. cbn [number].
      rewrite (nth_map_inside _ _ _ []) by exact I.
      apply margin_covers_a_row; [apply Fit | apply NewFit | apply same_width |].
      now apply conversion_is_allowed, nth_In.
  Qed.
End Conversion.

Section EndToEnd.
  Variables (options : Options R) (train new_train : list (Cells R)) (query new_query : Cells R).
  Hypothesis Fit : can_be_fitted options train.
  Hypothesis Units : changes_units options (query :: train) (new_query :: new_train).
  Let metric := Options.metric options.

  Theorem certified_columns_stay_varying j :
    can_certify options train = true ->
    (j < column_count options)%nat -> is_standardised (Column.kind (get_column options j)) = true ->
    is_constant (present_values j new_train) (Column.resolution (get_column options j)) = false.
  Proof.
    destruct Units as (conversion & [= _ ->] & Conversion). intros.
    now apply (certified_columns_do_not_become_constant _ _ query).
  Qed.

  Hypothesis NewFit : can_be_fitted options new_train.
  Let rows := measured options train query.
  Let new_rows := measured options new_train new_query.

  Lemma new_rows_are_perturbed :
    can_certify options train = true -> perturbed (compute_margins options train query) rows new_rows.
  Proof.
    unfold new_rows. destruct Units as (conversion & [= -> ->] & Conversion). intros.
    now apply conversion_stays_within_the_margins.
  Qed.

  Theorem certified_lists_are_invariant k :
    is_list_certified options train query k = true -> nearest new_rows k = nearest rows k.
  Proof.
    intros [Perturbed%new_rows_are_perturbed ?]%andb_true_iff. now eapply stable_lists_are_invariant; eauto.
  Qed.

  Theorem certified_voters_are_invariant k :
    (1 <= k <= length rows)%nat -> are_voters_certified options train query k = true ->
    voters new_rows k = voters rows k.
  Proof.
    intros K [Perturbed%new_rows_are_perturbed Stable]%andb_true_iff.
    apply (stable_votes_are_invariant _ _ _ _ Perturbed K Stable).
  Qed.

  Theorem certified_classes_are_invariant labels k :
    (1 <= k <= length rows)%nat -> is_class_certified options train query labels k = true ->
    elect metric new_rows labels k false = elect metric rows labels k false.
  Proof.
    intros K [Perturbed%new_rows_are_perturbed Class]%andb_true_iff.
    destruct (andb_prop _ _ Class) as [Stable _].
    now apply (stable_votes_are_invariant _ _ _ _ Perturbed K Stable).
  Qed.

  Theorem converted_distance_error i delta :
    can_certify options train = true -> (i < length train)%nat -> 0 <= delta ->
    Forall (fun change => Change.drift change <= delta) (fit_changes options train) ->
    let old := exact_distance metric (fit_scales options train) query (nth i train []) in
    let new := exact_distance metric (fit_scales options new_train) new_query (nth i new_train []) in
    let rounding := rounding_norm metric (fit_scales options train) (fit_changes options train) query
      (nth i train []) in
    Rabs (new - old) <= delta * old + (1 + delta) * rounding.
  Proof.
    clear new_rows. destruct Units as (conversion & [= -> ->] & Conversion). intros Certifiable I Delta Drift.
    cbv zeta. rewrite (nth_map_inside _ _ _ []) by easy.
    apply distance_perturbation; [apply Fit | apply NewFit | apply same_width | | easy |].
    - now apply conversion_is_allowed, nth_In.
    - intros j J. rewrite Forall_forall in Drift. apply Drift, nth_In. revert J.
      unfold fit_scales, fit_changes. now rewrite !per_column_length.
  Qed.
End EndToEnd.
