(** [margin] bounds how far a change of unit moves each endpoint, so a certified result cannot change. *)

From Unitfree Require Export Drift Stable.

Lemma binade_bounds v : 0 <= compute_binade v <= Rabs v.
Proof.
  unfold compute_binade. set (binade := _ / STEPS). assert (Size := Rabs_pos v).
  assert (0 <= binade) by (apply Rle_mult_inv_pos; [apply IZR_le, Z.pow_nonneg; lia | apply STEPS_positive]).
  split_extremes; lra.
Qed.

(** [new_v] is [factor] times v, but for two roundings of [rounding]/2 each. One of them is relative to v, and
    the other to the power of two below v. *)
Definition converts (rounding factor v new_v : R) : Prop :=
  Rabs (new_v - factor * v) <= factor * (rounding * (Rabs v + compute_binade v) / 2).

Lemma converts_relative rounding factor v new_v :
  0 <= rounding -> 0 < factor -> converts rounding factor v new_v ->
  Rabs (new_v - factor * v) <= rounding * Rabs (factor * v).
Proof.
  unfold converts. intros Rounding Factor. rewrite Rabs_mult, (Rabs_pos_eq factor) by lra.
  assert (Binade := binade_bounds v). assert (0 <= factor * rounding) by nra. nra.
Qed.

Lemma converts_in_the_old_unit rounding factor v new_v :
  0 < factor -> converts rounding factor v new_v ->
  Rabs (new_v / factor - v) <= rounding * (Rabs v + compute_binade v) / 2.
Proof.
  unfold converts. intros Factor.
  replace (new_v - factor * v) with (factor * (new_v / factor - v)) by (field; lra).
  rewrite Rabs_mult, (Rabs_pos_eq factor) by lra. now apply Rmult_le_reg_l.
Qed.

(** What [change] allows for two values of one column, and for its divisor [sigma]. *)
Definition allowed metric (change : Change R) (q x sigma new_q new_x new_sigma : R) : Prop :=
  0 <= Change.rounding change <= 1 /\
  (Change.alike change = true -> q = x -> new_q = new_x) /\
  exists factor, 0 < factor /\
    converts (Change.rounding change) factor q new_q /\ converts (Change.rounding change) factor x new_x /\
    Rabs (power metric (factor * sigma / new_sigma) - 1) <= Change.drift change.

Lemma reweighted weight drift old new perturbation :
  0 <= old -> Rabs (weight - 1) <= drift -> Rabs (new - old) <= perturbation ->
  Rabs (weight * new - old) <= (1 + drift) * perturbation + drift * old.
Proof.
  intros Old Weight Moves.
  replace (weight * new - old) with (weight * (new - old) + (weight - 1) * old) by ring.
  eapply Rle_trans; [apply Rabs_triang|]. rewrite !Rabs_mult, (Rabs_pos_eq old) by easy.
  apply Rplus_le_compat; [|nra]. apply Rmult_le_compat; auto using Rabs_pos. split_Rabs; lra.
Qed.

Lemma difference_and_magnitude_perturbation q x new_q new_x sigma :
  0 < sigma ->
  let shift := (Rabs (new_q - q) + Rabs (new_x - x)) / sigma in
  Rabs (difference new_q new_x sigma - difference q x sigma) <= shift /\
  Rabs (magnitude new_q new_x sigma - magnitude q x sigma) <= shift.
Proof.
  intros Sigma%Rinv_0_lt_compat. unfold difference, magnitude. simpl. unfold Rdiv.
  rewrite <- !Rmult_minus_distr_r, !Rabs_mult, (Rabs_pos_eq (/ sigma)) by lra.
  split; (apply Rmult_le_compat_r; [lra|]).
  - eapply Rle_trans; [apply Rabs_triang_inv2|]. clear. split_Rabs; lra.
  - apply Rabs_le. assert (A := Rabs_le_inv _ _ (Rabs_triang_inv2 new_q q)).
    assert (B := Rabs_le_inv _ _ (Rabs_triang_inv2 new_x x)). lra.
Qed.

Lemma difference_and_magnitude_in_the_old_unit factor sigma q x new_sigma :
  0 < factor -> 0 < sigma -> 0 < new_sigma ->
  difference q x new_sigma = factor * sigma / new_sigma * difference (q / factor) (x / factor) sigma /\
  magnitude q x new_sigma = factor * sigma / new_sigma * magnitude (q / factor) (x / factor) sigma.
Proof.
  intros Factor Sigma NewSigma. unfold difference, magnitude. simpl. unfold Rdiv.
  rewrite <- Rmult_minus_distr_r, !Rabs_mult, Rabs_inv, (Rabs_pos_eq factor) by lra. split; field; lra.
Qed.

Definition compute_shift (change : Change R) (q x sigma : R) : R :=
  if Req_bool q x && Change.alike change then 0
  else Change.rounding change * (magnitude q x sigma + (compute_binade q + compute_binade x) / sigma) / 2.

(** The new difference and magnitude are [ratio] times z and s, which are near the old ones. *)
Lemma allowed_differences metric change q x sigma new_q new_x new_sigma :
  0 < sigma -> 0 < new_sigma -> allowed metric change q x sigma new_q new_x new_sigma ->
  let shift := compute_shift change q x sigma in
  exists ratio z s,
    difference new_q new_x new_sigma = ratio * z /\ magnitude new_q new_x new_sigma = ratio * s /\
    0 < ratio /\ Rabs (power metric ratio - 1) <= Change.drift change /\ 0 <= z <= s /\
    Rabs (z - difference q x sigma) <= shift <= Change.rounding change * magnitude q x sigma /\
    (Rabs (s - magnitude q x sigma) <= shift \/ shift = 0 /\ z = 0).
Proof.
  intros Sigma NewSigma (U & Alike & factor & Factor & Q & X & Weight).
  apply converts_in_the_old_unit in Q, X; auto.
  destruct (difference_and_magnitude_in_the_old_unit factor sigma new_q new_x new_sigma) as [Z S]; auto.
  intros shift. eexists _, _, _. repeat (split; [eassumption|]).
  split; [apply Rdiv_lt_0_compat; nra|]. split; [easy|]. split; [now apply difference_within_magnitude|].
  assert (Old := difference_within_magnitude q x sigma Sigma). unfold shift, compute_shift.
  destruct (_ && _) eqn:Same.
  - apply andb_true_iff in Same as [Same ?]. destruct (Req_bool_spec q x) as [Same'|]; [|easy].
    rewrite Alike, !(proj2 (difference_zero _ _ _ Sigma)), Rminus_0_r, Rabs_R0 by easy.
    split; [nra | now right].
  - destruct (difference_and_magnitude_perturbation q x (new_q / factor) (new_x / factor) _ Sigma) as [A B].
    set (bound := Change.rounding change * _ / 2).
    enough ((Rabs (new_q / factor - q) + Rabs (new_x / factor - x)) / sigma <= bound
            <= Change.rounding change * magnitude q x sigma) by lra.
    assert (BinadeQ := binade_bounds q). assert (BinadeX := binade_bounds x).
    apply Rinv_0_lt_compat in Sigma. assert (0 <= Change.rounding change * / sigma) by nra.
    unfold bound, magnitude. simpl. unfold Rdiv in *. clear - Sigma Q X BinadeQ BinadeX H. split; nra.
Qed.

Lemma term_change metric z new_z shift :
  0 <= z -> Rabs (new_z - z) <= shift ->
  Rabs (power metric new_z - power metric z) <=
  match metric with Euclidean => shift * (2 * z + shift) | _ => shift end.
Proof. intros Z Shift%Rabs_le_inv. apply Rabs_le. destruct metric; simpl; unfold square; nra. Qed.

Lemma error_change metric z s new_z new_s shift resolution :
  0 <= resolution <= 1 -> 0 <= z <= s -> 0 <= new_z <= new_s -> Rabs (new_z - z) <= shift <= s ->
  Rabs (new_s - s) <= shift \/ shift = 0 /\ new_z = 0 ->
  Rabs (bound_input_error metric new_z new_s resolution - bound_input_error metric z s resolution) <=
  match metric with
  | Euclidean => 3 * shift * (resolution * s)
  | _ => if Rle_bool z (resolution * s + shift) then shift else shift * resolution
  end.
Proof.
  intros Resolution Z NewZ [Step%Rabs_le_inv Shift] Size. apply Rabs_le.
  assert (0 <= resolution * s /\ 0 <= resolution * new_s) by nra.
  destruct Size as [Size%Rabs_le_inv|[-> ->]].
  - assert (- (shift * resolution) <= resolution * (new_s - s) <= shift * resolution) by nra.
    assert (0 <= shift * resolution <= shift /\ shift * resolution <= resolution * s) by nra.
    destruct metric; simpl; [|split_extremes; lra ..].
    assert (- (2 * shift * s) <= (new_z - z) * new_s <= 2 * shift * s) by (clear - Step Size Shift NewZ; nra).
    assert (- (shift * s) <= z * (new_s - s) <= shift * s) by (clear - Size Z; nra).
    assert (Product : - (3 * shift * s) <= new_z * new_s - z * s <= 3 * shift * s) by lra.
    clear - Resolution Product. nra.
  - replace z with 0 by lra. destruct metric; simpl; split_extremes; lra.
Qed.

Lemma input_error_scale metric ratio z s resolution :
  0 < ratio ->
  bound_input_error metric (ratio * z) (ratio * s) resolution =
  power metric ratio * bound_input_error metric z s resolution.
Proof. intros. destruct metric; simpl; unfold square; [ring | split_extremes; nra ..]. Qed.

Theorem term_perturbation_is_bounded metric change resolution q x sigma new_q new_x new_sigma :
  0 <= resolution <= 1 -> 0 < sigma -> 0 < new_sigma ->
  allowed metric change q x sigma new_q new_x new_sigma ->
  let perturbation := bound_term_perturbation metric q x sigma resolution change in
  Rabs (power metric (difference new_q new_x new_sigma) - power metric (difference q x sigma))
    <= fst perturbation /\
  Rabs (bound_input_error metric (difference new_q new_x new_sigma)
    (magnitude new_q new_x new_sigma) resolution
        - bound_input_error metric (difference q x sigma) (magnitude q x sigma) resolution) <=
            snd perturbation.
Proof.
  intros Resolution Sigma NewSigma Allowed. assert (U := proj1 Allowed).
  apply allowed_differences in Allowed as (ratio & z & s & -> & -> & Ratio & Weight & NewZ & Shift & Size);
    auto.
  assert (Z := difference_within_magnitude q x sigma Sigma).
  rewrite power_mult, input_error_scale by easy. split; apply reweighted; auto.
  - now apply power_nonneg.
  - now apply (term_change metric (difference q x sigma) z (compute_shift change q x sigma)).
  - now apply bound_input_error_nonneg.
  - apply (error_change metric (difference q x sigma) (magnitude q x sigma) z s
      (compute_shift change q x sigma));
      auto. nra.
Qed.

Lemma endpoint_perturbation metric centre input_error new_centre new_input_error centre_change error_change :
  Rabs (new_centre - centre) <= centre_change -> Rabs (new_input_error - input_error) <= error_change ->
  close (MARGIN_FACTOR * (centre_change + error_change))
    (interval_around metric centre input_error) (interval_around metric new_centre new_input_error).
Proof.
  intros Centre%Rabs_le_inv Error%Rabs_le_inv. unfold close, interval_around. cbn [low high].
  split_extremes; unfold MARGIN_FACTOR, RELATIVE_TOLERANCE, INPUT_ERROR_CAP in *;
    destruct metric; cbn [POWERS] in *; split; apply Rabs_le; lra.
Qed.

(** * One row. σ may come from anywhere, and the query may have another type than the rows. *)

Definition allowed_comparison metric change (scale new_scale : Scale R) (old new : Comparison R) : Prop :=
  match old, new with
  | Skipped, Skipped => True
  | Mismatch, Mismatch => Scale.mismatch_divisor new_scale = Scale.mismatch_divisor scale
  | Values q x, Values new_q new_x =>
    Scale.resolution new_scale = Scale.resolution scale /\
    allowed metric change q x (Scale.sigma scale) new_q new_x (Scale.sigma new_scale)
  | _, _ => False
  end.

(** The norm of the bounds rounding·(|q| + |x|)/σ, over the numbers that both rows have. *)
Definition rounding_norm metric (scales : list (Scale R)) (changes : list (Change R)) query row : R :=
  root metric (combine_columns metric scales query row (fun j scale comparison => power metric
    match comparison with
    | Values q x => Change.rounding (nth j changes no_change) * magnitude q x (Scale.sigma scale)
    | _ => 0
    end)).

Section OneRow.
  Variables (metric : Metric) (scales new_scales : list (Scale R)) (changes : list (Change R)).
  Variables query new_query row new_row : Cells R.
  Hypothesis Valid : valid_scales scales.
  Hypothesis NewValid : valid_scales new_scales.
  Hypothesis Width : length new_scales = length scales.

  Let compare scales query row j :=
    compare_cells (Scale.kind (nth j scales no_scale)) (cell_at j query) (cell_at j row).
  Definition allowed_row : Prop := forall j, (j < length scales)%nat ->
    allowed_comparison metric (nth j changes no_change) (nth j scales no_scale) (nth j new_scales no_scale)
      (compare scales query row j) (compare new_scales new_query new_row j).
  Hypothesis Allowed : allowed_row.

  Theorem margin_covers_a_row :
    close (margin metric scales changes query row)
      (interval metric scales query row) (interval metric new_scales new_query new_row).
  Proof.
    unfold interval, surrogate, margin, combine_columns. rewrite Width.
    apply endpoint_perturbation; apply combine_close; intros j J%in_seq; cbv beta zeta;
      generalize (Allowed j ltac:(lia)); unfold compare;
      destruct (valid_nth _ j Valid) as (Sigma & _ & Resolution), (valid_nth _ j NewValid) as (NewSigma & _);
      destruct (compare_cells _ (cell_at j query) _), (compare_cells _ (cell_at j new_query) _);
      cbn [allowed_comparison]; try contradiction.
    3, 6: intros [Same Change]; unfold compute_input_error; rewrite ?Same;
      apply (term_perturbation_is_bounded _ _ _ _ _ _ _ _ _ Resolution Sigma NewSigma Change).
    2: unfold compute_term; intros ->.
    all: intros; rewrite Rminus_diag_eq, Rabs_R0 by easy; apply Rle_refl.
  Qed.

  Theorem distance_perturbation delta :
    0 <= delta -> (forall j, (j < length scales)%nat -> Change.drift (nth j changes no_change) <= delta) ->
    Rabs (exact_distance metric new_scales new_query new_row - exact_distance metric scales query row) <=
    delta * exact_distance metric scales query row +
      (1 + delta) * rounding_norm metric scales changes query row.
  Proof.
    intros Delta Drift.
    pose (part scales query row j :=
      root metric (compute_term metric (nth j scales no_scale) (compare scales query row j))).
    assert (Part : forall scales query row j, valid_scales scales -> 0 <= part scales query row j)
      by (intros; now apply root_nonneg, term_nonneg, valid_nth).
    assert (Distance : forall scales query row, valid_scales scales ->
      exact_distance metric scales query row =
      metric_norm metric (part scales query row) (seq 0 (length scales))).
    { intros. unfold exact_distance, metric_norm, surrogate, combine_columns. do 2 f_equal. apply map_ext.
      intros. symmetry. now apply power_root, term_nonneg, valid_nth. }
    pose (bound j := match compare scales query row j with
      | Values q x => Change.rounding (nth j changes no_change) * magnitude q x
        (Scale.sigma (nth j scales no_scale))
      | _ => 0 end).
    change (rounding_norm _ _ _ _ _) with (metric_norm metric bound (seq 0 (length scales))).
    rewrite !Distance, Width by easy. set (columns := seq _ _).
    assert (Old := fun j => Part _ query row j Valid).
    assert (New := fun j => Part _ new_query new_row j NewValid).
    set (old := part scales query row) in *. set (new := part new_scales new_query new_row) in *.
    pose (error j := delta * old j + (1 + delta) * bound j).
    assert (Error : forall j, In j columns -> - error j <= new j - old j <= error j).
    { intros j [_ J]%in_seq. apply Rabs_le_inv. generalize (Allowed j J), (Old j), (Drift j J).
      unfold error, bound, old, new, part.
      destruct (valid_nth _ j Valid) as (Sigma & _), (valid_nth _ j NewValid) as (NewSigma & _).
      destruct (compare scales _ _ _) as [| |q x], (compare new_scales _ _ _) as [| |new_q new_x];
        cbn [allowed_comparison]; try contradiction.
      2: unfold compute_term; intros ->.
      1, 2: intros; rewrite Rminus_diag_eq, Rabs_R0 by easy; nra.
      intros [_ Change] _ Small. cbn [compute_term].
      rewrite !root_power by now apply difference_within_magnitude.
      apply allowed_differences in Change as (ratio & z & s & Z & _ & Ratio & Weight & _ & Shift & _); auto.
      unfold difference in Z. rewrite Z, Rplus_comm.
      apply reweighted; [now apply difference_within_magnitude | |].
      - apply Rabs_le_inv in Weight. apply Rabs_le. destruct metric; simpl in Weight; unfold square in *; nra.
      - unfold difference in Shift. lra. }
    assert (Total := metric_norm_le metric delta (1 + delta) error old bound columns Delta ltac:(lra)
      ltac:(intros j J%Error; unfold error in *; lra)).
    assert (Up := metric_norm_le metric 1 1 new old error columns Rle_0_1 Rle_0_1
      ltac:(intros j J%Error; specialize (New j); lra)).
    assert (Down := metric_norm_le metric 1 1 old new error columns Rle_0_1 Rle_0_1
      ltac:(intros j J%Error; specialize (Old j); lra)).
    apply Rabs_le. lra.
  Qed.
End OneRow.
