(** Correctly rounded products, and pairs of correctly rounded exports, are changes of unit. *)

From Unitfree Require Export Units.
From Flocq Require Import Relative.

Inductive Format := Float64 | Float32 | Float16.
Definition precision format : Z := match format with Float64 => 53 | Float32 => 24 | Float16 => 11 end.
Definition min_exponent format : Z := match format with Float64 => -1074 | Float32 =>
  -149 | Float16 => -24 end.

(** Flocq's rounding to nearest, ties to even, with subnormals, and with no largest value. *)
Definition round_to format : R -> R :=
  round radix2 (FLT_exp (min_exponent format) (precision format)) ZnearestE.
Definition resolution_of format : R :=
  match format with Float64 => FLOAT64_RESOLUTION | Float32 => FLOAT32_RESOLUTION | Float16 => 1 / 2 ^ 9 end.
Definition in_range format (x : R) : Prop :=
  x = 0 \/ bpow radix2 (min_exponent format + precision format - 1) <= Rabs x.

Local Instance format_precision_positive format : Prec_gt_0 (precision format).
Proof. now destruct format. Qed.

Lemma binade_at_least e x : (-1074 <= e)%Z -> bpow radix2 e <= Rabs x -> bpow radix2 e <= compute_binade x.
Proof.
  intros E Large. unfold compute_binade, lesser. case Rle_bool; [easy|]. assert (Steps := STEPS_positive).
  assert (Power : IZR (2 ^ (e + 1074)) = bpow radix2 e * STEPS)
    by (rewrite STEPS_bpow, <- bpow_plus; apply (IZR_Zpower radix2); lia).
  apply (Rmult_le_reg_r STEPS); [easy|]. unfold Rdiv. rewrite Rmult_assoc, Rinv_l, Rmult_1_r, <- Power by lra.
  apply IZR_le, Z.pow_le_mono_r; [lia|]. rewrite <- (Z.log2_pow2 (e + 1074)) by lia.
  apply Z.log2_le_mono, Zfloor_lub. rewrite Power. now apply Rmult_le_compat_r; [lra|].
Qed.

Section OneValue.
  Variable format : Format.
  Let u := resolution_of format / 4.

  Lemma unit_roundoff : u = u_ro radix2 (precision format) /\ 0 < u.
  Proof.
    unfold u, u_ro. destruct format; simpl; unfold FLOAT64_RESOLUTION, FLOAT32_RESOLUTION; simpl; lra.
  Qed.

  Lemma rounding_is_relative x : in_range format x -> Rabs (round_to format x - x) * (1 + u) <= u * Rabs x.
  Proof.
    destruct unit_roundoff as [U Positive]. unfold round_to. intros [->|Normal].
    - rewrite round_0, Rminus_0_r, Rabs_R0 by auto with typeclass_instances. lra.
    - rewrite round_FLT_FLX by easy.
      replace (u * Rabs x) with (u / (1 + u) * Rabs x * (1 + u)) by (field; lra).
      apply Rmult_le_compat_r; [lra|]. rewrite U. apply relative_error_N_FLX', format_precision_positive.
  Qed.

  Lemma rounding_is_within_the_binade x :
    in_range format x -> Rabs (round_to format x - x) <= u * compute_binade (round_to format x).
  Proof.
    destruct unit_roundoff as [U Positive]. unfold round_to. intros [->|Normal].
    - rewrite round_0, Rminus_0_r, Rabs_R0 by auto with typeclass_instances.
      assert (Zero := binade_bounds 0). nra.
    - assert (Nonzero : x <> 0).
      { intros ->. apply (Rle_not_lt _ _ Normal). rewrite Rabs_R0. apply bpow_gt_0. }
      apply mag_ge_bpow in Normal.
      assert (1 <= precision format /\ -1074 <= min_exponent format)%Z by (destruct format; simpl; lia).
      eapply Rle_trans; [apply error_le_half_ulp; auto with typeclass_instances|].
      apply (Rle_trans _ (u * bpow radix2 (mag radix2 x - 1))).
      + rewrite ulp_neq_0, U by easy. unfold u_ro, cexp, FLT_exp. rewrite Rmult_assoc, <- bpow_plus.
        right. do 2 f_equal. lia.
      + apply Rmult_le_compat_l, binade_at_least; [lra | lia |].
        apply abs_round_ge_generic; auto using bpow_mag_le with typeclass_instances.
        apply generic_format_bpow. unfold FLT_exp. lia.
  Qed.

  Lemma converts_by_roundoff resolution factor v new_v :
    resolution_of format <= resolution -> 0 < factor ->
    Rabs (new_v - factor * v) <= factor * (u * (Rabs v + compute_binade v)) ->
    converts (resolution / 2) factor v new_v.
  Proof.
    intros Resolution Factor Error. apply (Rle_trans _ _ _ Error), Rmult_le_compat_l; [lra|].
    assert (Binade := binade_bounds v). unfold u. nra.
  Qed.

  Lemma product_converts resolution factor v :
    resolution_of format <= resolution -> 0 < factor -> in_range format (factor * v) ->
    converts (resolution / 2) factor v (round_to format (factor * v)).
  Proof.
    intros Resolution Factor Error%rounding_is_relative. apply converts_by_roundoff; auto.
    rewrite Rabs_mult, (Rabs_pos_eq factor) in Error by lra. destruct unit_roundoff as [_ U].
    assert (Binade := binade_bounds v). assert (0 <= u * compute_binade v) by nra.
    assert (Size := Rabs_pos (round_to format (factor * v) - factor * v)). nra.
  Qed.

  Lemma exports_convert resolution factor exact :
    resolution_of format <= resolution -> 0 < factor -> in_range format exact ->
    in_range format (factor * exact) ->
    converts (resolution / 2) factor (round_to format exact) (round_to format (factor * exact)).
  Proof.
    intros Resolution Factor First%rounding_is_within_the_binade Second%rounding_is_relative.
    apply converts_by_roundoff; auto. destruct unit_roundoff as [_ U].
    rewrite Rabs_mult, (Rabs_pos_eq factor) in Second by lra.
    set (v := round_to format exact) in *. set (new_v := round_to format (factor * exact)) in *.
    assert (Binade := binade_bounds v).
    assert (Exact : Rabs exact <= Rabs v * (1 + u)).
    { assert (Triangle := Rabs_triang_inv exact v). rewrite Rabs_minus_sym in Triangle. nra. }
    assert (New : Rabs (new_v - factor * exact) <= u * factor * Rabs v).
    { apply (Rmult_le_reg_r (1 + u)); [lra|]. apply (Rle_trans _ _ _ Second). rewrite !Rmult_assoc.
      now do 2 (apply Rmult_le_compat_l; [lra|]). }
    apply Rabs_le_inv in First, New. apply Rabs_le. clear - First New Factor. nra.
  Qed.
End OneValue.

(** Each quantity of [row] times its column's factor, rounded once to its column's format. *)
Definition export (options : Options R) (format : nat -> Format) (factor : nat -> R) : Cells R -> Cells R :=
  convert options (fun j v =>
    if has_unit (Column.kind (get_column options j)) then round_to (format j) (factor j * v) else v).

Definition each_quantity (options : Options R) (property : nat -> Prop) : Prop :=
  forall j, (j < column_count options)%nat -> has_unit (Column.kind (get_column options j)) = true ->
  property j.

(** ε is at least that of the format, each factor is positive, and no product is subnormal. *)
Definition can_be_exported options (format : nat -> Format) (factor : nat -> R) rows : Prop :=
  each_quantity options (fun j =>
    resolution_of (format j) <= Column.resolution (get_column options j) /\ 0 < factor j /\
    forall v, In v (present_values j rows) -> in_range (format j) (factor j * v)).

(** Different values of a column are rounded to different floats. *)
Definition merges_no_values options (format : nat -> Format) (factor : nat -> R) rows : Prop :=
  each_quantity options (fun j => forall v w, In v (present_values j rows) -> In w (present_values j rows) ->
    round_to (format j) (factor j * v) = round_to (format j) (factor j * w) -> v = w).

Theorem rounded_products_change_units options format factor rows :
  can_be_exported options format factor rows ->
  changes_units options rows (map (export options format factor) rows).
Proof.
  intros Export. eexists. split; [reflexivity|]. intros j J. specialize (Export j J). cbv beta zeta in *.
  destruct has_unit; [|easy]. destruct (Export eq_refl) as (Resolution & Factor & Range).
  exists (factor j). auto using product_converts.
Qed.

Theorem rounded_exports_change_units options format old new rows :
  can_be_exported options format old rows -> can_be_exported options format new rows ->
  merges_no_values options format old rows ->
  changes_units options (map (export options format old) rows) (map (export options format new) rows).
Proof.
  intros Old New Distinct.
  pose (recover j x :=
    hd 0 (filter (fun v => Req_bool (round_to (format j) (old j * v)) x) (present_values j rows))).
  assert (Recover : each_quantity options (fun j =>
    forall v, In v (present_values j rows) -> recover j (round_to (format j) (old j * v)) = v)).
  { intros j J Unit v V. unfold recover. set (sources := filter _ _).
    assert (Source : In v sources) by (apply filter_In; auto using Req_bool_true).
    assert (First : In (hd 0 sources) sources) by (destruct sources; [easy | now left]).
    apply filter_In in First as [First Same]. apply (Distinct j J Unit); auto. revert Same.
    now case Req_bool_spec. }
  exists (fun j x =>
    if has_unit (Column.kind (get_column options j)) then round_to (format j) (new j * recover j x) else x).
  unfold export. split.
  - rewrite map_map. apply map_ext_in. intros row Row. apply per_column_ext. intros j J.
    rewrite cell_at_convert by easy. destruct (cell_at j row) eqn:Cell; [|easy]. cbn [option_map].
    destruct has_unit eqn:Unit; [|easy]. rewrite (Recover j J Unit); eauto using in_present_values.
  - intros j J. cbv zeta. rewrite present_values_convert by easy. destruct has_unit eqn:Unit; [|easy].
    destruct (Old j J Unit) as (Resolution & OldFactor & OldRange),
      (New j J Unit) as (_ & NewFactor & NewRange).
    assert (Factor : 0 < new j / old j) by now apply Rdiv_lt_0_compat. exists (new j / old j). split; [easy|].
    intros ? (v & <- & V)%in_map_iff. rewrite (Recover j J Unit) by easy. specialize (NewRange v V).
    replace (new j * v) with (new j / old j * (old j * v)) in * by (field; lra). auto using exports_convert.
Qed.
