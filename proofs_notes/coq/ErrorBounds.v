(** Floating-point results: powers of two change nothing, and bounds 1 to 3 of ../04-error-bounds.md. *)

From Unitfree Require Export Drift.
From Flocq Require Import Relative.

(** * Powers of two *)

Lemma round64_power_of_two e x :
  no_underflow x -> no_underflow (bpow radix2 e * x) ->
  round64 (bpow radix2 e * x) = bpow radix2 e * round64 x.
Proof.
  assert (Power := bpow_gt_0 radix2 e). intros [->|Normal] Scaled.
  { rewrite Rmult_0_r, round_0 by auto with typeclass_instances. lra. }
  assert (Nonzero := normal_nonzero _ Normal). destruct Scaled as [|Scaled]; [nra|].
  rewrite !round_FLT_FLX by easy. unfold round, F2R, scaled_mantissa, cexp, FLX_exp. cbn [Fnum Fexp].
  rewrite (Rmult_comm _ x), mag_mult_bpow, Rmult_assoc, <- bpow_plus by easy.
  replace (e + _)%Z with (- (mag radix2 x - 53))%Z by ring.
  replace (_ + e - 53)%Z with (e + (mag radix2 x - 53))%Z by ring. rewrite bpow_plus. ring.
Qed.

Definition fits_without_underflow (values : list R) (ddof : nat) (value : R) : Prop :=
  no_underflow (exact_mean values) /\ sigma_is_normal values ddof /\ no_underflow (value - mean values).

Lemma normal_sigma_no_underflow values ddof :
  sigma_is_normal values ddof -> no_underflow (sqrt (variance values ddof)).
Proof. right. unfold normal. now rewrite Rabs_pos_eq by apply sqrt_pos. Qed.

Theorem powers_of_two_change_no_bit values ddof value e :
  let scale v := bpow radix2 e * v in
  (ddof < length values)%nat ->
  fits_without_underflow values ddof value -> fits_without_underflow (map scale values) ddof (scale value) ->
  transform (scale value) (mean (map scale values)) (standard_deviation (map scale values) ddof) =
  transform value (mean values) (standard_deviation values ddof).
Proof.
  intros scale Fewer (Mean & Sigma & Step) (NewMean & NewSigma & NewStep).
  assert (Power := bpow_gt_0 radix2 e).
  apply normal_sigma_no_underflow in Sigma, NewSigma.
  assert (Affine : map scale values = map (fun v => bpow radix2 e * v + 0) values)
    by (apply map_ext; intros; unfold scale; ring).
  assert (ScaledMean : mean (map scale values) = scale (mean values)).
  { unfold mean. rewrite !float_is_round64.
    rewrite Affine, exact_mean_affine, Rplus_0_r in * by now intros ->.
    now apply round64_power_of_two. }
  assert (ScaledSigma : standard_deviation (map scale values) ddof = scale (standard_deviation values ddof)).
  { unfold standard_deviation.
    rewrite !rounded_root_is_round64 by (apply variance_nonneg; now rewrite ?map_length).
    rewrite Affine, sigma_affine, Rabs_pos_eq in * by lra. now apply round64_power_of_two. }
  rewrite ScaledMean, ScaledSigma in *. unfold transform, scale in *. f_equal.
  rewrite <- Rmult_minus_distr_l in *. rewrite !float_is_round64, round64_power_of_two by easy.
  unfold Rdiv. rewrite Rinv_mult. set (inverse := / standard_deviation _ _). field. lra.
Qed.

(** * Bounds 1 and 2 *)

Definition HIGHER_ORDERS : R := 1 + 1 / 2 ^ 20.

Lemma errors_compound a b x y : Rabs x <= a -> Rabs y <= b -> Rabs ((1 + x) * (1 + y) - 1) <= a + b + a * b.
Proof. intros X%Rabs_le_inv Y%Rabs_le_inv. apply Rabs_le. nra. Qed.

Lemma product_le a b x y : Rabs x <= a -> Rabs y <= b -> - (a * b) <= x * y <= a * b.
Proof. intros. apply Rabs_le_inv. rewrite Rabs_mult. apply Rmult_le_compat; auto using Rabs_pos. Qed.

(** [mu] and [sigma] are exact, and the fit has accuracy (A, B). *)
Theorem transform_error value mu sigma fitted_mu fitted_sigma A B :
  0 < sigma -> B < 1 -> Rabs (fitted_mu - mu) <= A -> Rabs (fitted_sigma - sigma) <= B * sigma ->
  no_underflow (value - fitted_mu) -> no_underflow (Real.float (value - fitted_mu) / fitted_sigma) ->
  Rabs (transform value fitted_mu fitted_sigma - (value - mu) / sigma) <=
  HIGHER_ORDERS * (A + Rabs (value - mu) * (B + 3 * ROUNDOFF)) / (sigma * (1 - B)).
Proof.
  intros Sigma Small Mu Fitted (first & First & Subtracted)%round64_error
    (second & Second & Divided)%round64_error.
  unfold transform. rewrite float_is_round64, Divided, float_is_round64, Subtracted.
  assert (Theta := errors_compound _ _ _ _ First Second). set (theta := _ - 1) in Theta.
  set (beta := (fitted_sigma - sigma) / sigma). apply Rabs_le_inv in Fitted.
  assert (beta * sigma = fitted_sigma - sigma) by (unfold beta; field; lra).
  assert (Beta : Rabs beta <= B) by (apply Rabs_le; nra). assert (0 < sigma * (1 - B)) by nra.
  replace (_ - _ / sigma)
    with (((value - mu) * (theta - beta) - (fitted_mu - mu) * (1 + theta)) / fitted_sigma)
    by (unfold theta, beta; field; lra).
  unfold Rdiv. rewrite Rabs_mult, Rabs_inv, (Rabs_pos_eq fitted_sigma) by lra.
  apply Rmult_le_compat;
    [apply Rabs_pos | left; apply Rinv_0_lt_compat; lra | | apply Rinv_le_contravar; lra].
  assert (Outer : Rabs (theta - beta) <= HIGHER_ORDERS * (B + 3 * ROUNDOFF))
    by (clear - Theta Beta; unfold HIGHER_ORDERS, ROUNDOFF in *; split_Rabs; lra).
  assert (Inner : Rabs (1 + theta) <= HIGHER_ORDERS)
    by (clear - Theta; unfold HIGHER_ORDERS, ROUNDOFF in *; split_Rabs; lra).
  apply (product_le _ _ _ _ (Rle_refl (Rabs (value - mu)))) in Outer. apply (product_le _ _ _ _ Mu) in Inner.
  apply Rabs_le. lra.
Qed.

Theorem round_trip_error value mu sigma :
  sigma <> 0 ->
  let reduced := transform value mu sigma in
  no_underflow (value - mu) -> no_underflow (Real.float (value - mu) / sigma) ->
  no_underflow (reduced * sigma) -> no_underflow (Real.float (reduced * sigma) + mu) ->
  Rabs (inverse_transform reduced mu sigma - value) <=
  HIGHER_ORDERS * ROUNDOFF * (3 * Rabs (value - mu) + Rabs value).
Proof.
  intros Sigma reduced (a & A & Subtracted)%round64_error (b & B & Divided)%round64_error
    (c & C & Multiplied)%round64_error (d & D & Added)%round64_error.
  unfold inverse_transform. rewrite float_is_round64, Added, float_is_round64, Multiplied.
  unfold reduced, transform. rewrite float_is_round64, Divided, float_is_round64, Subtracted.
  assert (Three := errors_compound _ _ _ _ (errors_compound _ _ _ _ A B) C). set (three := _ - 1) in Three.
  replace (_ - value) with ((value - mu) * (three * (1 + d)) + value * d) by (unfold three; field; easy).
  assert (Inner : Rabs (three * (1 + d)) <= HIGHER_ORDERS * ROUNDOFF * 3).
  { assert (Cross := product_le _ _ _ _ Three D). apply Rabs_le_inv in Three. apply Rabs_le.
    unfold HIGHER_ORDERS, ROUNDOFF in *. lra. }
  apply (product_le _ _ _ _ (Rle_refl (Rabs (value - mu)))) in Inner.
  apply (product_le _ _ _ _ (Rle_refl (Rabs value))) in D. assert (Value := Rabs_pos value).
  apply Rabs_le. unfold HIGHER_ORDERS, ROUNDOFF in *. lra.
Qed.

(** * Bound 3. [round53] is float64 arithmetic where nothing overflows or underflows. *)

Notation round53 := (round radix2 (FLX_exp 53) ZnearestE).

(** A result of adding up the terms in floats, in any order and with any bracketing. *)
Inductive float_sum : list R -> R -> Prop :=
| one_term x : float_sum [x] x
| two_parts terms a b x y :
    Permutation terms (a ++ b) -> float_sum a x -> float_sum b y -> float_sum terms (round53 (x + y)).

(** Relative errors add up as logarithms, and one rounding is worth at most this. *)
Definition LOG_ROUNDOFF : R := 101 / 100 * ROUNDOFF.

Definition roundings (n computed exact : R) : Prop :=
  0 <= exact /\ exact * exp (- (n * LOG_ROUNDOFF)) <= computed <= exact * exp (n * LOG_ROUNDOFF).

Lemma exp_near_one y :
  0 <= y <= 1 / 1000 -> 1 - y <= exp (- y) <= 1 - 998 / 1000 * y /\ 1 + y <= exp y <= 1 + 1002 / 1000 * y.
Proof.
  intros Small. assert (Up := exp_ineq1_le y). assert (Down := exp_ineq1_le (- y)).
  assert (exp y * exp (- y) = 1) by (rewrite <- exp_plus, Rplus_opp_r; apply exp_0).
  assert (exp (- y) * (1 + y) <= 1) by nra. assert (exp y * (1 - y) <= 1) by nra.
  repeat split; try lra; [apply (Rmult_le_reg_r (1 + y)) | apply (Rmult_le_reg_r (1 - y))]; nra.
Qed.

Lemma roundings_nonneg n x exact : roundings n x exact -> 0 <= x.
Proof. intros [Exact Bounds]. assert (Positive := exp_pos (- (n * LOG_ROUNDOFF))). nra. Qed.

Lemma roundings_none x : 0 <= x -> roundings 0 x x.
Proof. unfold roundings. rewrite Rmult_0_l, Ropp_0, exp_0. lra. Qed.

Lemma roundings_weaken n m x exact : roundings n x exact -> n <= m -> roundings m x exact.
Proof.
  intros [Exact Bounds] Fewer.
  assert (More : n * LOG_ROUNDOFF <= m * LOG_ROUNDOFF) by (unfold LOG_ROUNDOFF, ROUNDOFF; lra).
  assert (Up := exp_le _ _ More). assert (Down := exp_le _ _ (Ropp_le_contravar _ _ More)). split; nra.
Qed.

Lemma roundings_mult n m x y a b : roundings n x a -> roundings m y b -> roundings (n + m) (x * y) (a * b).
Proof.
  intros X Y. assert (NonnegX := roundings_nonneg _ _ _ X). assert (NonnegY := roundings_nonneg _ _ _ Y).
  destruct X as (A & LowX & HighX), Y as (B & LowY & HighY). split; [nra|].
  rewrite Rmult_plus_distr_r, Ropp_plus_distr, !exp_plus.
  assert (Swap : forall p q, a * b * (p * q) = a * p * (b * q)) by (intros; ring). rewrite !Swap.
  split; apply Rmult_le_compat; auto using Rmult_le_pos, Rlt_le, exp_pos.
Qed.

Lemma roundings_inv n x a : 0 < a -> roundings n x a -> roundings n (/ x) (/ a).
Proof.
  intros A (_ & Low & High). split; [auto using Rlt_le, Rinv_0_lt_compat|].
  assert (0 < a * exp (- (n * LOG_ROUNDOFF))) by auto using Rmult_lt_0_compat, exp_pos.
  rewrite <- (Rinv_inv (exp (n * _))), <- exp_Ropp. rewrite exp_Ropp at 1. rewrite <- !Rinv_mult.
  split; apply Rinv_le_contravar; lra.
Qed.

Lemma roundings_sqrt n x a : roundings n x a -> roundings (n / 2) (sqrt x) (sqrt a).
Proof.
  intros (A & Low%sqrt_le_1_alt & High%sqrt_le_1_alt). split; [apply sqrt_pos|].
  assert (Half : forall y z, y = z + z -> sqrt (exp y) = exp z)
    by (intros y z ->; rewrite exp_plus; apply sqrt_square, Rlt_le, exp_pos).
  rewrite sqrt_mult_alt in Low, High by easy.
  rewrite (Half _ (- (n / 2 * LOG_ROUNDOFF))) in Low by lra.
  now rewrite (Half _ (n / 2 * LOG_ROUNDOFF)) in High by lra.
Qed.

Lemma roundings_error n x a e : Rabs e <= ROUNDOFF -> roundings n x a -> roundings (n + 1) (x * (1 + e)) a.
Proof.
  intros Error%Rabs_le_inv X. rewrite <- (Rmult_1_r a). apply roundings_mult; [easy|].
  assert (Exp := exp_near_one (1 * LOG_ROUNDOFF)). unfold roundings, LOG_ROUNDOFF, ROUNDOFF in *. lra.
Qed.

Lemma roundings_round n x a : roundings n x a -> roundings (n + 1) (round53 x) a.
Proof.
  destruct (relative_error_N_FLX_ex radix2 53 eq_refl (fun n => negb (Z.even n)) x) as (e & Error & ->).
  apply roundings_error. unfold ROUNDOFF. simpl in Error. lra.
Qed.

Lemma float_sum_roundings terms total :
  float_sum terms total -> Forall (Rle 0) terms ->
  1 <= len terms /\ roundings (len terms - 1) total (sum terms).
Proof.
  induction 1 as [x|terms a b x y Split _ IHa _ IHb]; intros Nonneg.
  - unfold len. simpl. rewrite Rplus_0_r, Rminus_diag_eq by easy. inversion Nonneg.
    split; [lra | now apply roundings_none].
  - rewrite Split in Nonneg. apply Forall_app in Nonneg as [[LenA A]%IHa [LenB B]%IHb].
    replace (len terms) with (len a + len b)
      by now rewrite !len_INR, (Permutation_length Split), app_length, plus_INR.
    replace (sum terms) with (sum a + sum b)
      by (rewrite (sum_permutation _ _ Split); clear; induction a; simpl; lra).
    split; [lra|]. apply (roundings_weaken (len a + len b - 2 + 1)); [apply roundings_round | lra].
    apply (roundings_weaken _ (len a + len b - 2)) in A, B; try lra. unfold roundings in *. lra.
Qed.

Lemma roundings_sum {A} n (f g : A -> R) items :
  (forall x, In x items -> roundings n (f x) (g x)) -> roundings n (sum (map f items)) (sum (map g items)).
Proof.
  induction items as [|x items IH]; simpl; intros Each; [unfold roundings; lra|].
  specialize (IH ltac:(auto)). specialize (Each x ltac:(auto)). unfold roundings in *. lra.
Qed.

Lemma roundings_chain n m x y a : roundings n x y -> roundings m y a -> roundings (n + m) x a.
Proof.
  intros (Y & X) (A & Bounds). split; [easy|]. rewrite Rmult_plus_distr_r, Ropp_plus_distr, !exp_plus.
  assert (Up := exp_pos (n * LOG_ROUNDOFF)). assert (Down := exp_pos (- (n * LOG_ROUNDOFF))). nra.
Qed.

Definition float_term (q x sigma : R) : R :=
  round53 (square (round53 (round53 (Rabs (q - x)) / round53 sigma))).

Lemma float_term_roundings q x sigma :
  0 < sigma -> roundings 7 (float_term q x sigma) (square (difference q x sigma)).
Proof.
  intros Sigma.
  assert (Step :
    roundings (0 + 1 + (0 + 1) + 1) (round53 (round53 (Rabs (q - x)) / round53 sigma))
      (difference q x sigma)).
  { apply roundings_round, roundings_mult; [|apply roundings_inv; [easy|]];
      apply roundings_round, roundings_none; [apply Rabs_pos | lra]. }
  apply (roundings_weaken _ _ _ _ (roundings_round _ _ _ (roundings_mult _ _ _ _ _ _ Step Step))). lra.
Qed.

Definition positive_sigma (sigma : list R) : Prop := forall j, (j < length sigma)%nat -> 0 < cell j sigma.

(** [sigma] is exact, and [float_term] rounds it. *)
Theorem distance_error a b sigma total :
  positive_sigma sigma -> len sigma <= 2 ^ 26 ->
  float_sum (per_column (length sigma) (fun j => float_term (cell j a) (cell j b) (cell j sigma))) total ->
  let exact := sqrt (squared_distance a b sigma) in
  Rabs (round53 (sqrt total) - exact) <= (len sigma + 4) * ROUNDOFF * exact.
Proof.
  intros Sigma Width Sum exact. set (terms := per_column _ _) in Sum.
  assert (Each : forall j, In j (seq 0 (length sigma)) ->
    roundings 7 (float_term (cell j a) (cell j b) (cell j sigma))
      (square (difference (cell j a) (cell j b) (cell j sigma)))).
  { intros j J%in_seq. apply float_term_roundings, Sigma. lia. }
  apply float_sum_roundings in Sum as [Len Sum].
  2: { apply Forall_map, Forall_forall. intros j J%Each. now apply roundings_nonneg in J. }
  replace (len terms) with (len sigma) in * by (unfold len, terms; now rewrite per_column_length).
  assert (Total : roundings ((len sigma - 1 + 7) / 2 + 1) (round53 (sqrt total)) exact).
  { apply roundings_round, roundings_sqrt, (roundings_chain _ _ _ _ _ Sum), roundings_sum, Each. }
  destruct Total as [Exact Total]. set (y := _ * LOG_ROUNDOFF) in Total.
  assert (Y : 0 <= y <= 1 / 1000 /\ 1002 / 1000 * y <= (len sigma + 4) * ROUNDOFF)
    by (unfold y, LOG_ROUNDOFF, ROUNDOFF; lra).
  assert (Exp := exp_near_one y (proj1 Y)).
  assert (Down : 1 - (len sigma + 4) * ROUNDOFF <= exp (- y)) by lra.
  assert (Up : exp y <= 1 + (len sigma + 4) * ROUNDOFF) by lra.
  apply (Rmult_le_compat_l exact _ _ Exact) in Down, Up. apply Rabs_le. lra.
Qed.
