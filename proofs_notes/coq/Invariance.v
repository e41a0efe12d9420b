(** In exact arithmetic the reduced distance has no unit. *)

From Unitfree Require Export Intervals.

Definition deviations (values : list R) : R := sum (map (fun v => square (v - exact_mean values)) values).

Definition exact_sigma (train : list (list R)) (width ddof : nat) : list R :=
  per_column width (fun j => sqrt (variance (column j train) ddof)).

(** [conversion j] is applied to the value in column j. *)
Definition map_columns (conversion : nat -> R -> R) (width : nat) (row : list R) : list R :=
  per_column width (fun j => conversion j (cell j row)).

Lemma column_map_columns conversion width train j :
  (j < width)%nat -> column j (map (map_columns conversion width) train) =
  map (conversion j) (column j train).
Proof. intros. unfold column. rewrite !map_map. apply map_ext. intros. now apply cell_per_column. Qed.

Lemma len_cons v values : len (v :: values) = len values + 1.
Proof. rewrite !len_INR. apply S_INR. Qed.

Lemma len_positive values : values <> [] -> 0 < len values.
Proof. intros. rewrite len_INR. apply lt_0_INR. destruct values; [easy | simpl; lia]. Qed.

Lemma freedom_positive values ddof : (ddof < length values)%nat -> 0 < len values - IZR (Z.of_nat ddof).
Proof. intros Fewer%inj_lt%IZR_lt. unfold len. lra. Qed.

Lemma variance_deviations values ddof :
  variance values ddof = deviations values / (len values - IZR (Z.of_nat ddof)).
Proof. reflexivity. Qed.

Lemma deviations_nonneg values : 0 <= deviations values.
Proof. apply sum_squares_nonneg. Qed.

Lemma variance_nonneg values ddof : (ddof < length values)%nat -> 0 <= variance values ddof.
Proof. intros. apply Rle_mult_inv_pos; [apply deviations_nonneg | now apply freedom_positive]. Qed.

Lemma squares_about centre values :
  sum (map (fun v => square (v - centre)) values) =
  sum (map square values) - 2 * centre * sum values + len values * square centre.
Proof.
  induction values as [|v values IH]; [unfold len; simpl; lra|].
  rewrite len_cons. simpl. rewrite IH. unfold square. ring.
Qed.

Lemma deviations_from_sums values :
  values <> [] -> deviations values = sum (map square values) - square (sum values) / len values.
Proof.
  intros Some%len_positive. unfold deviations. rewrite squares_about. unfold exact_mean, square. field. lra.
Qed.

Lemma mean_is_the_best_centre centre values :
  deviations values <= sum (map (fun v => square (v - centre)) values).
Proof.
  destruct values as [|v rest]; [apply Rle_refl|]. set (values := v :: rest).
  assert (Len : 0 < len values) by now apply len_positive.
  replace (sum _) with (deviations values + len values * square (centre - exact_mean values)).
  - assert (0 <= square (centre - exact_mean values)) by apply Rle_0_sqr. nra.
  - rewrite deviations_from_sums, squares_about by easy. unfold exact_mean, square. field. lra.
Qed.

Lemma exact_mean_affine a b values :
  values <> [] -> exact_mean (map (fun v => a * v + b) values) = a * exact_mean values + b.
Proof.
  intros Some%len_positive. unfold exact_mean. rewrite len_map.
  replace (sum (map _ values)) with (a * sum values + b * len values); [field; lra|].
  clear Some. induction values; [unfold len | rewrite len_cons]; simpl; lra.
Qed.

Lemma sigma_affine a b values ddof :
  sqrt (variance (map (fun v => a * v + b) values) ddof) = Rabs a * sqrt (variance values ddof).
Proof.
  rewrite <- sqrt_Rsqr_abs, <- sqrt_mult_alt by apply Rle_0_sqr. f_equal.
  unfold variance, Rdiv. rewrite len_map, <- Rmult_assoc, <- sum_scale, map_map. do 2 f_equal.
  apply map_ext_in. intros v V. rewrite exact_mean_affine by eauto. unfold square, Rsqr. ring.
Qed.

Theorem sigma_is_zero_iff_constant values ddof :
  (ddof < length values)%nat ->
  sqrt (variance values ddof) = 0 <-> forall x y, In x values -> In y values -> x = y.
Proof.
  intros Fewer. assert (Freedom := Rinv_0_lt_compat _ (freedom_positive _ _ Fewer)). split.
  - intros Zero%sqrt_eq_0 x y X Y; [|now apply variance_nonneg].
    apply Rmult_integral in Zero as [Zero|]; [|lra]. rewrite sum_squares_zero in Zero.
    apply Zero in X, Y. lra.
  - intros Equal.
    replace values with (map (fun v => 0 * v + cell 0 values) values) at 1.
    + rewrite sigma_affine, Rabs_R0. lra.
    + rewrite <- map_id. apply map_ext_in. intros v V. rewrite (Equal (cell 0 values) v); [lra| |easy].
      apply nth_In. lia.
Qed.

Theorem distance_ignores_affine_maps train width ddof (factor offset : nat -> R) a b :
  (forall j, (j < width)%nat -> factor j <> 0) ->
  let converted := map_columns (fun j v => factor j * v + offset j) width in
  squared_distance (converted a) (converted b) (exact_sigma (map converted train) width ddof) =
  squared_distance a b (exact_sigma train width ddof).
Proof.
  intros Nonzero converted. unfold squared_distance, exact_sigma, converted. rewrite !per_column_length.
  f_equal. apply per_column_ext. intros j J. f_equal. simpl.
  rewrite !cell_per_column, column_map_columns, sigma_affine by easy. unfold map_columns.
  rewrite !cell_per_column by easy.
  replace (_ + _ - _) with (factor j * (cell j a - cell j b)) by ring.
  unfold Rdiv. rewrite Rabs_mult, Rinv_mult. set (inverse := / sqrt _). field. auto using Rabs_no_R0.
Qed.
