(** The intervals of a table, and what the cap on their width guarantees. *)

From Unitfree Require Export Rule Metrics.

Definition valid_scale (scale : Scale R) : Prop :=
  0 < Scale.sigma scale /\ 0 < Scale.mismatch_divisor scale /\ 0 <= Scale.resolution scale <= 1.
Definition valid_scales (scales : list (Scale R)) : Prop := Forall valid_scale scales.

Definition difference q x sigma : R := fst (compute_difference_and_magnitude q x sigma).
Definition magnitude q x sigma : R := snd (compute_difference_and_magnitude q x sigma).

(** The distance before it is rounded. *)
Definition exact_distance metric scales query row : R := root metric (surrogate metric scales query row).

(** [row] equals [query] in every measured cell that the query has. *)
Definition is_copy (scales : list (Scale R)) (query row : Cells R) : Prop :=
  forall j, (j < length scales)%nat ->
    Scale.kind (nth j scales no_scale) = Ignored \/ cell_at j query = None \/ cell_at j query = cell_at j row.

Lemma valid_nth scales j : valid_scales scales -> valid_scale (nth j scales no_scale).
Proof.
  intros Valid. destruct (nth_in_or_default j scales no_scale) as [Inside| ->].
  - revert Inside. now apply Forall_forall.
  - unfold valid_scale. simpl. lra.
Qed.

Lemma difference_within_magnitude q x sigma : 0 < sigma -> 0 <= difference q x sigma <= magnitude q x sigma.
Proof.
  intros Positive%Rinv_0_lt_compat. unfold difference, magnitude. simpl.
  assert (0 <= Rabs (q - x) <= Rabs q + Rabs x) by (split_Rabs; lra). unfold Rdiv. nra.
Qed.

Lemma difference_zero q x sigma : 0 < sigma -> difference q x sigma = 0 <-> q = x.
Proof.
  intros Positive%Rinv_0_lt_compat. unfold difference. simpl. unfold Rdiv. split; intros; split_Rabs; nra.
Qed.

Lemma mismatch_positive metric scale : valid_scale scale -> 0 < compute_term metric scale Mismatch.
Proof.
  intros (_ & Divisor%(Rdiv_lt_0_compat 1 _ Rlt_0_1) & _).
  destruct metric; simpl; unfold square; split_extremes; nra.
Qed.

Lemma term_nonneg metric scale comparison : valid_scale scale -> 0 <= compute_term metric scale comparison.
Proof.
  intros Valid. destruct comparison; [apply Rle_refl | now apply Rlt_le, mismatch_positive |].
  apply power_nonneg, difference_within_magnitude, Valid.
Qed.

Lemma term_zero metric scale q x :
  valid_scale scale ->
  compute_term metric scale (compare_cells (Scale.kind scale) q x) = 0 <->
  Scale.kind scale = Ignored \/ q = None \/ q = x.
Proof.
  intros Valid. assert (Positive := mismatch_positive metric scale Valid).
  assert (Zero : forall q x, compute_term metric scale (Values q x) = 0 <-> Some q = Some x).
  { intros. etransitivity; [apply power_zero|]. etransitivity; [apply difference_zero, Valid|].
    split; congruence. }
  destruct (Scale.kind scale), q as [q|], x as [x|]; cbn [compare_cells]; try case Req_bool_spec;
    rewrite ?Zero; intuition (auto; (congruence || lra)).
Qed.

Lemma bound_input_error_nonneg metric z s resolution :
  0 <= z <= s -> 0 <= resolution -> 0 <= bound_input_error metric z s resolution.
Proof.
  intros Z Resolution. assert (0 <= resolution * s) by nra. destruct metric; simpl; split_extremes; nra.
Qed.

Lemma surrogate_nonneg metric scales query row :
  valid_scales scales -> 0 <= surrogate metric scales query row.
Proof. intros. apply combine_nonneg. intros. now apply term_nonneg, valid_nth. Qed.

Lemma surrogate_zero metric scales query row :
  valid_scales scales -> surrogate metric scales query row = 0 <-> is_copy scales query row.
Proof.
  intros Valid. unfold surrogate, combine_columns, per_column.
  rewrite combine_zero by (intros; now apply term_nonneg, valid_nth). setoid_rewrite in_seq.
  split; intros Zero j J; apply (term_zero metric); auto using valid_nth; apply Zero; lia.
Qed.

Lemma intervals_by_number metric scales train query :
  intervals metric scales train query =
  map (fun i => {| number := i; ends := interval metric scales query (nth i train []) |})
    (seq 0 (length train)).
Proof.
  unfold intervals.
  replace (combine _ train) with (map (fun i => (i, nth i train [])) (seq 0 (length train))).
  - now rewrite map_map.
  - apply (nth_ext _ _ (0%nat, []) (0%nat, [])); rewrite map_length, ?combine_length, seq_length; [lia|].
    intros i I. rewrite combine_nth, (nth_map_inside _ _ _ 0%nat), seq_nth; now rewrite ?seq_length.
Qed.

Section Table.
  Variables (metric : Metric) (scales : list (Scale R)) (train : list (Cells R)) (query : Cells R).
  Hypothesis Valid : valid_scales scales.

  Let rows := intervals metric scales train query.
  Let entry i : Entry R := {| number := i; ends := interval metric scales query (nth i train []) |}.
  Let centre i := surrogate metric scales query (nth i train []).

  Lemma ends_near_the_surrogate i :
    let tolerance := (RELATIVE_TOLERANCE + INPUT_ERROR_CAP) * POWERS metric / 2 * centre i in
    0 <= centre i /\ centre i - tolerance <= low (entry i) <= centre i /\
    centre i <= high (entry i) <= centre i + tolerance.
  Proof.
    unfold entry, interval. fold (centre i). set (input_error := combine_columns _ _ _ _ _).
    assert (0 <= centre i) by now apply surrogate_nonneg.
    assert (0 <= input_error).
    { apply combine_nonneg. intros j _. cbv zeta. destruct compare_cells; try apply Rle_refl.
      apply bound_input_error_nonneg; [apply difference_within_magnitude|]; apply (valid_nth _ j Valid). }
    cbn [interval_around ends low high]. clearbody input_error centre. clear entry rows.
    split_extremes; unfold RELATIVE_TOLERANCE, INPUT_ERROR_CAP in *; destruct metric; cbn [POWERS] in *; lra.
  Qed.

  Lemma in_intervals row : In row rows <-> exists i, row = entry i /\ (i < length train)%nat.
  Proof.
    unfold rows. rewrite intervals_by_number, in_map_iff. setoid_rewrite in_seq.
    split; intros (i & Row & I); exists i; (split; [easy|lia]).
  Qed.

  Lemma numbers_of_intervals : map number rows = seq 0 (length train).
  Proof. unfold rows. rewrite intervals_by_number, map_map. apply map_id. Qed.

  Lemma intervals_well_formed : well_formed rows.
  Proof.
    split; [rewrite numbers_of_intervals; apply seq_NoDup|].
    intros ? (i & -> & _)%in_intervals. assert (Ends := ends_near_the_surrogate i). cbv zeta in Ends. lra.
  Qed.

  Theorem first_exact_copy_comes_first copy :
    (copy < length train)%nat -> is_copy scales query (nth copy train []) ->
    (forall i, (i < copy)%nat -> ~ is_copy scales query (nth i train [])) ->
    nearest rows 1 = [copy].
  Proof.
    intros Inside Copy%(surrogate_zero metric _ _ _ Valid) First. fold (centre copy) in Copy.
    assert (Row : In (entry copy) rows) by (apply in_intervals; eauto).
    assert (CopyEnds := ends_near_the_surrogate copy). rewrite Copy in CopyEnds.
    assert (Low : forall i, 0 <= centre i / 2 <= low (entry i)).
    { intros i. generalize (ends_near_the_surrogate i).
      generalize (low (entry i)), (high (entry i)), (centre i).
      unfold RELATIVE_TOLERANCE, INPUT_ERROR_CAP. case metric; cbn [POWERS]; intros; lra. }
    cbv zeta in CopyEnds. rewrite nearest_step by eauto. f_equal.
    apply (choice_unique rows (entry copy) intervals_well_formed).
    - split; auto. intros ? (i & -> & _)%in_intervals.
      assert (Ends := ends_near_the_surrogate i). cbv zeta in Ends. lra.
    - intros ? [(i & -> & _)%in_intervals Eligible]. apply Nat.nlt_ge. intros Earlier.
      apply (First i Earlier).
      apply (surrogate_zero metric); auto. specialize (Eligible _ Row). specialize (Low i).
      change (centre i = 0). lra.
  Qed.

  Theorem listed_rows_are_nearly_the_nearest k listed other :
    In listed (nearest rows k) -> (other < length train)%nat -> ~ In other (nearest rows k) ->
    root metric (centre listed) <= 1004 / 1000 * root metric (centre other).
  Proof.
    intros Listed Other Unlisted. assert (Inside := nearest_are_rows _ _ _ intervals_well_formed Listed).
    rewrite numbers_of_intervals, in_seq in Inside.
    assert (Low : low (entry listed) <= high (entry other)).
    { apply (listed_rows_could_be_nearer rows k); auto using intervals_well_formed;
        apply in_intervals; eexists; (split; [easy|lia]). }
    generalize (ends_near_the_surrogate listed), (ends_near_the_surrogate other), Low.
    generalize (entry listed), (entry other), (centre listed), (centre other).
    unfold RELATIVE_TOLERANCE, INPUT_ERROR_CAP. case metric; cbn [POWERS root]; intros; try lra.
    rewrite <- (sqrt_square (1004 / 1000)), <- sqrt_mult_alt by lra. apply sqrt_le_1_alt. lra.
  Qed.
End Table.
