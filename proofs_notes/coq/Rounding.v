(** [float] and [rounded_root], which use only integers, round as Flocq's model of IEEE 754 does. *)

From Unitfree Require Export Lists.
From Flocq Require Import Relative.

Notation float64_exponent := (FLT_exp (-1074) 53).
(** To nearest, ties to even, with subnormals, and with no largest value. *)
Notation round64 := (round radix2 float64_exponent ZnearestE).
Definition ROUNDOFF : R := 1 / 2 ^ 53.
Definition SMALLEST_NORMAL : R := bpow radix2 (-1022).

Global Instance precision_positive : Prec_gt_0 53.
Proof. easy. Qed.

Lemma STEPS_bpow : STEPS = bpow radix2 1074.
Proof. now apply (IZR_Zpower radix2). Qed.

Lemma STEPS_positive : 0 < STEPS.
Proof. rewrite STEPS_bpow. apply bpow_gt_0. Qed.

Lemma nearest_integer_is_even_rounding x : nearest_integer x = ZnearestE x.
Proof.
  unfold nearest_integer, Znearest.
  assert (Above : 0 < x - IZR (Zfloor x) -> Zceil x = Z.succ (Zfloor x))
    by (intros; apply Zceil_floor_neq; lra).
  destruct (Rcompare_spec (x - IZR (Zfloor x)) (/ 2)).
  - now rewrite Rlt_bool_true by lra.
  - rewrite !Rlt_bool_false, Above by lra. now destruct Z.even.
  - now rewrite Rlt_bool_false, Rlt_bool_true, Above by lra.
Qed.

Lemma spare_bits_give_the_exponent x :
  x <> 0 -> (Z.max 0 (Z.log2 (Zfloor (Rabs x * STEPS)) - 52) - 1074)%Z = cexp radix2 float64_exponent x.
Proof.
  intros Nonzero. unfold cexp, FLT_exp.
  assert (Positive : 0 < Rabs x * STEPS) by auto using Rmult_lt_0_compat, Rabs_pos_lt, STEPS_positive.
  assert (Mag : mag radix2 (Rabs x * STEPS) = (mag radix2 x + 1074)%Z :> Z).
  { rewrite STEPS_bpow, mag_mult_bpow, mag_abs; auto using Rabs_no_R0. }
  set (steps := Rabs x * STEPS) in *. destruct (Rlt_or_le steps 1) as [Tiny|Large].
  - rewrite (Zfloor_imp 0) by (simpl; lra). change (Z.log2 0) with 0%Z.
    assert (mag radix2 steps <= 0)%Z by (apply mag_le_bpow; rewrite ?Rabs_pos_eq; simpl; lra). lia.
  - assert (Whole : (1 <= Zfloor steps)%Z) by now apply Zfloor_lub.
    destruct (Z.log2_spec (Zfloor steps)) as [Lower Upper]; [lia|].
    assert (Log := Z.log2_nonneg (Zfloor steps)).
    rewrite (mag_unique_pos radix2 steps (Z.succ (Z.log2 (Zfloor steps)))) in Mag; [lia|].
    replace (Z.succ _ - 1)%Z with (Z.log2 (Zfloor steps)) by lia. rewrite <- !IZR_Zpower by lia. split.
    + eapply Rle_trans; [apply IZR_le, Lower | apply Zfloor_lb].
    + eapply Rlt_le_trans; [apply Zfloor_ub|]. rewrite <- plus_IZR. apply IZR_le. simpl radix_val. lia.
Qed.

Theorem float_is_round64 x : Real.float x = round64 x.
Proof.
  unfold Real.float. rewrite nearest_integer_is_even_rounding. destruct (Req_dec x 0) as [->|Nonzero].
  - rewrite round_0 by auto with typeclass_instances. unfold Rdiv at 1.
    rewrite Rmult_0_l, (Zrnd_IZR ZnearestE 0). apply Rmult_0_l.
  - unfold round, F2R, scaled_mantissa. cbn [Fnum Fexp].
    rewrite bpow_opp, <- spare_bits_give_the_exponent by easy.
    rewrite (IZR_Zpower radix2) by lia. unfold Z.sub at 3 5.
    now rewrite bpow_plus, bpow_opp, <- STEPS_bpow.
Qed.

Lemma round64_is_whole_steps x : exists steps, round64 x * STEPS = IZR steps.
Proof.
  destruct (FLT_format_generic radix2 (-1074) 53 (round64 x)) as [[m e] -> _ Exponent].
  { apply generic_format_round; auto with typeclass_instances. }
  exists (m * radix2 ^ (e + 1074))%Z. simpl in Exponent.
  rewrite mult_IZR, IZR_Zpower, bpow_plus, STEPS_bpow by lia. apply Rmult_assoc.
Qed.

(** Rounding changes only at a midpoint of two floats, which is a whole number of half steps. *)
Lemma round64_between_half_steps (below : Z) x y :
  IZR below < x * (2 * STEPS) -> y * (2 * STEPS) < IZR below + 1 -> round64 y <= round64 x.
Proof.
  intros X Y. apply Rnot_lt_le. intros Less.
  destruct (round_N_pt radix2 float64_exponent (fun n => negb (Z.even n)) x) as [FormatX NearestX].
  destruct (round_N_pt radix2 float64_exponent (fun n => negb (Z.even n)) y) as [FormatY NearestY].
  specialize (NearestX _ FormatY). specialize (NearestY _ FormatX).
  assert (Midpoint : 2 * x <= round64 x + round64 y <= 2 * y) by (split_Rabs; lra).
  destruct (round64_is_whole_steps x) as [a A], (round64_is_whole_steps y) as [b B].
  assert (Steps := STEPS_positive).
  assert (below < a + b)%Z by (apply lt_IZR; rewrite plus_IZR; nra).
  assert (a + b < below + 1)%Z by (apply lt_IZR; rewrite !plus_IZR; nra).
  lia.
Qed.

Theorem rounded_root_is_round64 value : 0 <= value -> rounded_root value = round64 (sqrt value).
Proof.
  intros Nonneg. unfold rounded_root, square. rewrite float_is_round64.
  assert (Steps := STEPS_positive). set (root := sqrt value * (2 * STEPS)).
  assert (Root : 0 <= root) by (apply Rmult_le_pos; [apply sqrt_pos | lra]).
  replace (value * _) with (root * root) by (rewrite <- (sqrt_sqrt value) at 1 by easy; unfold root; ring).
  destruct (Z.sqrt_spec (Zfloor (root * root))) as [Lower Upper]; [apply Zfloor_lub; nra|].
  assert (Below := IZR_le _ _ (Z.sqrt_nonneg (Zfloor (root * root)))).
  set (below := Z.sqrt _) in *. apply Zlt_le_succ in Upper. apply IZR_le in Lower, Upper.
  rewrite mult_IZR in Lower, Upper. rewrite !succ_IZR in Upper.
  assert (Floor := conj (Zfloor_lb (root * root)) (Zfloor_ub (root * root))).
  destruct (Req_bool_spec (IZR below * IZR below) (root * root)).
  - f_equal. replace (IZR below) with root by nra. unfold root. field. lra.
  - assert (IZR below < root < IZR below + 1) by (split; apply Rsqr_incrst_0; unfold Rsqr; lra).
    assert ((IZR below + 1 / 2) / (2 * STEPS) * (2 * STEPS) = IZR below + 1 / 2) by (field; lra).
    apply Rle_antisym; apply (round64_between_half_steps below); fold root; lra.
Qed.

Definition normal (x : R) : Prop := SMALLEST_NORMAL <= Rabs x.
Definition no_underflow (x : R) : Prop := x = 0 \/ normal x.

Lemma normal_nonzero x : normal x -> x <> 0.
Proof. intros Normal ->. apply (Rle_not_lt _ _ Normal). rewrite Rabs_R0. apply bpow_gt_0. Qed.

Lemma normal_if_large x : / 1024 <= Rabs x -> normal x.
Proof. apply Rle_trans. now apply (bpow_le radix2 (-1022) (-10)). Qed.

Lemma round64_error x : no_underflow x -> exists e, Rabs e <= ROUNDOFF /\ round64 x = x * (1 + e).
Proof.
  intros [->|Normal].
  - exists 0. rewrite round_0, Rabs_R0 by auto with typeclass_instances. unfold ROUNDOFF. lra.
  - replace ROUNDOFF with (/ 2 * bpow radix2 (- (53) + 1)) by (unfold ROUNDOFF; simpl; lra).
    now apply relative_error_N_FLT_ex.
Qed.
