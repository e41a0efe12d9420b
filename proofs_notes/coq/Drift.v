(** [drift] bounds what a rounded change of unit and a new fit do to a column's weight, which is a power
    of importance/σ. *)

From Unitfree Require Export Invariance Rounding.

Definition sigma_is_normal (values : list R) (ddof : nat) : Prop :=
  SMALLEST_NORMAL <= sqrt (variance values ddof).

(** The condition number that [drift] rounds. *)
Definition condition (values : list R) : R := sqrt (sum (map square values) / deviations values).

(** √deviations is a seminorm: it moves by no more than the values do. *)
Lemma root_deviations_le (f g : R -> R) values :
  sqrt (deviations (map f values)) <= sqrt (deviations (map g values)) + norm (fun v => f v - g v) values.
Proof.
  set (centre := exact_mean (map g values)).
  eapply Rle_trans; [apply sqrt_le_1_alt, (mean_is_the_best_centre centre)|].
  unfold deviations. rewrite !map_map. eapply Rle_trans; [|apply (norm_triangle (fun v => g v - centre))].
  right. unfold norm. do 2 f_equal. apply map_ext. intros. f_equal. ring.
Qed.

Lemma norm_of_roundings (error : R -> R) u values :
  0 <= u -> (forall v, In v values -> Rabs (error v) <= u * Rabs v) ->
  norm error values <= u * sqrt (sum (map square values)).
Proof.
  intros U Error. rewrite <- (sqrt_square u), <- sqrt_mult_alt, <- sum_scale by nra.
  apply sqrt_le_1_alt, sum_le. intros v V%Error. unfold square. split_Rabs; nra.
Qed.

Lemma rounded_root_error value :
  0 <= value -> SMALLEST_NORMAL <= sqrt value ->
  exists e, Rabs e <= ROUNDOFF /\ rounded_root value = sqrt value * (1 + e).
Proof.
  intros Nonneg Normal. rewrite rounded_root_is_round64 by easy. apply round64_error. right.
  unfold normal. now rewrite Rabs_pos_eq by apply sqrt_pos.
Qed.

Lemma normal_sigma_positive values ddof : sigma_is_normal values ddof -> 0 < sqrt (variance values ddof).
Proof. apply Rlt_le_trans, bpow_gt_0. Qed.

(** A bound on the relative error of a fitted divisor, which takes one rounding or two. *)
Definition fit_error (importance : R) : R :=
  (if Req_bool importance 1 then 1 else 2) * ROUNDOFF * (10001 / 10000).

(** The divisor of a standardised column exists, and neither it nor σ underflows. *)
Definition can_be_standardised (values : list R) (ddof : nat) (importance : R) : Prop :=
  (ddof < length values)%nat /\ sigma_is_normal values ddof /\
  0 < importance /\ normal (standard_deviation values ddof / importance).

Lemma divisor_error values ddof importance :
  can_be_standardised values ddof importance ->
  exists e, Rabs e <= fit_error importance /\
    divisor (standard_deviation values ddof) importance = sqrt (variance values ddof) / importance * (1 + e).
Proof.
  intros (Fewer & Normal & Importance & Quotient). assert (Nonneg := variance_nonneg _ _ Fewer).
  destruct (rounded_root_error _ Nonneg Normal) as (e & E%Rabs_le_inv & Sigma).
  unfold divisor, fit_error. rewrite float_is_round64. destruct (Req_bool_spec importance 1) as [->|].
  - exists e. split; [apply Rabs_le; unfold ROUNDOFF in *; lra|].
    unfold Rdiv. rewrite Rinv_1, !Rmult_1_r, <- Sigma.
    unfold standard_deviation. rewrite rounded_root_is_round64 by easy.
    apply round_generic, generic_format_round; auto with typeclass_instances.
  - destruct (round64_error _ (or_intror Quotient)) as (d & D%Rabs_le_inv & ->). exists (e + d + e * d).
    split; [apply Rabs_le; unfold ROUNDOFF in *; nra|]. unfold standard_deviation. rewrite Sigma. field. lra.
Qed.

Lemma in_the_old_unit factor u v converted :
  0 < factor -> Rabs (converted - factor * v) <= u * Rabs (factor * v) ->
  Rabs (converted / factor - v) <= u * Rabs v.
Proof.
  intros Factor. replace (converted - factor * v) with (factor * (converted / factor - v)) by (field; lra).
  rewrite !Rabs_mult, (Rabs_pos_eq factor) by lra. nra.
Qed.

Lemma fit_error_small importance : 0 <= fit_error importance <= 1 / 1000000.
Proof. unfold fit_error, ROUNDOFF. destruct Req_bool; lra. Qed.

(** [old] and [new] are the errors of the two fits, and [moved] is the exact change of σ. *)
Lemma weight_perturbation metric t f moved old new :
  Rabs moved <= t -> Rabs old <= f -> Rabs new <= f -> f <= 1 / 1000000 -> POWERS metric * t <= 1 / 250 ->
  Rabs (power metric ((1 + old) / ((1 + moved) * (1 + new))) - 1) <=
  1008 / 1000 * POWERS metric * (t + 2 * f).
Proof.
  intros Moved%Rabs_le_inv Old%Rabs_le_inv New%Rabs_le_inv F Small.
  assert (t <= 1 / 250) by (destruct metric; simpl in Small; lra).
  set (a := t + _). set (below := (1 + moved) * (1 + new)).
  assert (A : 0 <= a /\ POWERS metric * a <= 401 / 100000) by (unfold a; destruct metric; simpl in *; lra).
  assert (- t / 1000000 <= moved * new <= t / 1000000) by nra.
  assert (Below : 1 - 10001 / 10000 * a <= below - old <= 1 + 10001 / 10000 * a) by (unfold below, a; lra).
  assert (Large : 9959 / 10000 <= below) by (unfold below; lra).
  set (ratio := (1 + old) / below). assert (Product : ratio * below = 1 + old) by (unfold ratio; field; lra).
  assert (Ratio : - (1005 / 1000 * a) <= ratio - 1 <= 1005 / 1000 * a).
  { clearbody ratio a below. destruct A as [A _]. clear - A Below Product Large. split; nra. }
  apply Rabs_le. clearbody ratio a. clear - A Ratio. destruct metric; simpl in *; unfold square; nra.
Qed.

Lemma constant_values_are_close values resolution v :
  0 <= resolution <= 1 / 3 -> is_constant values resolution = true -> In v values ->
  Rabs (v - smallest values) <= 3 * resolution * Rabs v.
Proof.
  intros Resolution Constant%leb_iff V.
  assert (Low := proj2 (smallest_spec values) v V). assert (High := proj2 (largest_spec values) v V).
  assert (Rabs (largest values) + Rabs (smallest values) <= 2 * Rabs v + (largest values - smallest values))
    by (clear Constant; split_Rabs; lra).
  rewrite Rabs_pos_eq by lra. nra.
Qed.

Section OneColumn.
  Variables (values : list R) (ddof : nat).
  Hypothesis Fewer : (ddof < length values)%nat.
  Hypothesis Normal : sigma_is_normal values ddof.

  Lemma deviations_positive : 0 < deviations values.
  Proof.
    destruct (deviations_nonneg values) as [|Zero]; [easy|]. apply normal_sigma_positive in Normal.
    rewrite variance_deviations, <- Zero in Normal. unfold Rdiv in Normal.
    rewrite Rmult_0_l, sqrt_0 in Normal. lra.
  Qed.

  Lemma condition_squared_at_least_one : 1 <= sum (map square values) / deviations values.
  Proof.
    assert (Positive := deviations_positive). assert (Best := mean_is_the_best_centre 0 values).
    rewrite squares_about in Best. unfold square at 2 in Best.
    apply (Rmult_le_reg_r (deviations values)); [easy|]. field_simplify; lra.
  Qed.

  Lemma condition_at_least_one : 1 <= condition values.
  Proof. rewrite <- sqrt_1. apply sqrt_le_1_alt, condition_squared_at_least_one. Qed.

  Lemma drift_at_least metric resolution importance :
    0 <= resolution ->
    1008 / 1000 * POWERS metric * (resolution / 2 * condition values + 2 * fit_error importance) <=
    drift metric values resolution importance.
  Proof.
    intros Resolution. unfold drift. rewrite <- deviations_from_sums by (intros ->; easy).
    assert (Squared := condition_squared_at_least_one). assert (Condition := condition_at_least_one).
    destruct (rounded_root_error (sum (map square values) / deviations values)) as (e & E%Rabs_le_inv & ->).
    - lra.
    - apply (Rle_trans _ 1); [now apply (bpow_le radix2 _ 0) | easy].
    - fold (condition values). assert (0 <= resolution * condition values) by nra.
      unfold PERTURBATION_FACTOR, fit_error, ROUNDOFF in *. destruct metric, Req_bool; cbn [POWERS]; nra.
  Qed.

  Lemma sigma_perturbation (moved : R -> R) u :
    0 <= u -> (forall v, In v values -> Rabs (moved v - v) <= u * Rabs v) ->
    exists change, Rabs change <= u * condition values /\
      sqrt (variance (map moved values) ddof) = sqrt (variance values ddof) * (1 + change).
  Proof.
    intros U Moved. assert (Positive := deviations_positive). assert (Freedom := freedom_positive _ _ Fewer).
    assert (Up := root_deviations_le moved (fun v => v) values).
    assert (Down := root_deviations_le (fun v => v) moved values). rewrite map_id in Up, Down.
    assert (UpNorm := norm_of_roundings _ u values U Moved).
    assert (DownNorm := norm_of_roundings (fun v => v - moved v) u values U
      ltac:(intros; cbv beta; rewrite Rabs_minus_sym; auto)).
    unfold condition. rewrite !variance_deviations, len_map, !sqrt_div_alt by easy.
    apply sqrt_lt_R0 in Positive, Freedom.
    exists ((sqrt (deviations (map moved values)) - sqrt (deviations values)) / sqrt (deviations values)).
    split; [|field; lra]. apply Rinv_0_lt_compat in Positive. apply Rabs_le. unfold Rdiv. nra.
  Qed.

  (** [factor * old / new] is 1 if nothing is rounded. *)
  Theorem drift_covers_a_new_fit metric resolution importance factor (conversion : R -> R) :
    0 <= resolution -> 0 < factor ->
    (forall v, In v values -> Rabs (conversion v - factor * v) <= resolution / 2 * Rabs (factor * v)) ->
    can_be_standardised values ddof importance ->
    can_be_standardised (map conversion values) ddof importance ->
    drift metric values resolution importance <= MAX_SCALE_PERTURBATION ->
    let old := divisor (standard_deviation values ddof) importance in
    let new := divisor (standard_deviation (map conversion values) ddof) importance in
    Rabs (power metric (factor * old / new) - 1) <= drift metric values resolution importance.
  Proof.
    intros Resolution Factor Rounded Fit NewFit Small. assert (0 < importance) by apply Fit.
    destruct (divisor_error _ _ _ Fit) as (old & Old & ->), (divisor_error _ _ _ NewFit) as (new & New & ->).
    destruct (sigma_perturbation (fun v => conversion v / factor) (resolution / 2))
      as (moved & Moved & Sigma);
      [lra | intros; apply in_the_old_unit; auto |].
    replace (map conversion values)
      with (map (fun v => factor * v + 0) (map (fun v => conversion v / factor) values))
      by (rewrite map_map; apply map_ext; intros; field; lra).
    rewrite sigma_affine, Sigma, (Rabs_pos_eq factor) by lra. cbv zeta.
    assert (Drift := drift_at_least metric resolution importance Resolution).
    assert (Error := fit_error_small importance).
    assert (Tiny : POWERS metric * (resolution / 2 * condition values) <= 1 / 250) by
      (unfold MAX_SCALE_PERTURBATION in *; destruct metric; cbn [POWERS] in *; lra).
    eapply Rle_trans; [|exact Drift].
    eapply Rle_trans; [|exact (weight_perturbation _ _ _ _ _ _ Moved Old New (proj2 Error) Tiny)].
    right. do 3 f_equal. apply normal_sigma_positive in Normal. apply Rabs_le_inv in Moved, New.
    field. destruct metric; cbn [POWERS] in Tiny; lra.
  Qed.

  Lemma small_drift_is_well_conditioned metric resolution importance :
    0 <= resolution -> drift metric values resolution importance <= MAX_SCALE_PERTURBATION ->
    resolution * condition values <= 1 / 125 /\ resolution <= 1 / 125.
  Proof.
    intros Resolution Small. assert (Drift := drift_at_least metric resolution importance Resolution).
    assert (Condition := condition_at_least_one). assert (Error := fit_error_small importance).
    unfold MAX_SCALE_PERTURBATION in *. destruct metric; cbn [POWERS] in *; nra.
  Qed.

  Theorem small_drift_keeps_a_column_varying metric resolution importance factor (conversion : R -> R) :
    0 <= resolution -> 0 < factor ->
    (forall v, In v values -> Rabs (conversion v - factor * v) <= resolution / 2 * Rabs (factor * v)) ->
    drift metric values resolution importance <= MAX_SCALE_PERTURBATION ->
    is_constant (map conversion values) resolution = false.
  Proof.
    intros Resolution Factor Rounded [Conditioned Fine]%small_drift_is_well_conditioned; [|easy].
    apply not_true_iff_false. intros Constant. set (least := smallest (map conversion values)).
    assert (Close : forall v, In v values -> Rabs (v - least / factor) <= 5 * resolution * Rabs v).
    { intros v V. rewrite Rabs_minus_sym. apply in_the_old_unit; [easy|]. specialize (Rounded v V).
      apply (constant_values_are_close _ _ (conversion v)) in Constant;
        [fold least in Constant | lra | now apply in_map].
      assert (Size := Rabs_pos (factor * v)). assert (Moved := Rabs_triang_inv (conversion v) (factor * v)).
      assert (Rabs (conversion v) <= 5 / 4 * Rabs (factor * v)) by nra.
      apply Rabs_le_inv in Constant, Rounded. apply Rabs_le. nra. }
    apply norm_of_roundings in Close; [|lra].
    assert (Best := sqrt_le_1_alt _ _ (mean_is_the_best_centre (least / factor) values)).
    assert (Positive := sqrt_lt_R0 _ deviations_positive).
    replace (sqrt (sum (map square values))) with (condition values * sqrt (deviations values)) in Close
      by (unfold condition; rewrite sqrt_div_alt by apply deviations_positive; field; lra).
    unfold norm in Close. nra.
  Qed.
End OneColumn.
