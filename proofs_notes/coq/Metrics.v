(** What the three metrics have in common. *)

From Unitfree Require Export Lists.

Definition root (metric : Metric) (x : R) : R := match metric with Euclidean => sqrt x | _ => x end.

Ltac split_extremes := unfold lesser, greater in *;
  repeat match goal with
  | |- context [Rle_bool ?a ?b] => destruct (Rle_bool_spec a b)
  | _ : context [Rle_bool ?a ?b] |- _ => destruct (Rle_bool_spec a b)
  end.

Lemma power_nonneg metric x : 0 <= x -> 0 <= power metric x.
Proof. destruct metric; simpl; unfold square; nra. Qed.

Lemma power_zero metric x : power metric x = 0 <-> x = 0.
Proof. destruct metric; simpl; unfold square; split; nra. Qed.

Lemma power_mult metric x y : power metric (x * y) = power metric x * power metric y.
Proof. destruct metric; simpl; unfold square; ring. Qed.

Lemma root_power metric x : 0 <= x -> root metric (power metric x) = x.
Proof. destruct metric; simpl; auto. apply sqrt_square. Qed.

Lemma power_root metric x : 0 <= x -> power metric (root metric x) = x.
Proof. destruct metric; simpl; auto. apply sqrt_sqrt. Qed.

Lemma root_nonneg metric x : 0 <= x -> 0 <= root metric x.
Proof. destruct metric; simpl; auto using sqrt_pos. Qed.

Lemma combine_terms_cons metric x terms :
  combine_terms metric (x :: terms) =
  match metric with Chebyshev => greater x (combine_terms metric terms) | _ =>
    x + combine_terms metric terms end.
Proof. now destruct metric. Qed.

Section Terms.
  Context {A : Type} (metric : Metric).
  Implicit Types (f g h : A -> R) (items : list A).

  Lemma combine_nonneg f items : (forall x, In x items -> 0 <= f x) ->
  0 <= combine_terms metric (map f items).
  Proof.
    induction items as [|x items IH]; intros Each; [apply Rle_refl|]. cbn [map]. rewrite combine_terms_cons.
    specialize (IH ltac:(auto with datatypes)). specialize (Each x (in_eq _ _)).
    destruct metric; split_extremes; lra.
  Qed.

  Lemma combine_zero f items :
    (forall x, In x items -> 0 <= f x) ->
    combine_terms metric (map f items) = 0 <-> forall x, In x items -> f x = 0.
  Proof.
    rewrite <- (Forall_forall (fun x => f x = 0)). induction items as [|x items IH]; intros Each; [easy|].
    cbn [map]. rewrite combine_terms_cons, Forall_cons_iff, <- IH by auto with datatypes.
    assert (Rest := combine_nonneg f items ltac:(auto with datatypes)). specialize (Each x (in_eq _ _)).
    clear IH. destruct metric; split_extremes; lra.
  Qed.

  Lemma combine_close f g h items :
    (forall x, In x items -> Rabs (f x - g x) <= h x) ->
    Rabs (combine_terms metric (map f items) - combine_terms metric (map g items)) <=
    combine_terms metric (map h items).
  Proof.
    intros Each. apply Rabs_le. induction items as [|x items IH]; [simpl; lra|].
    cbn [map]. rewrite !combine_terms_cons. specialize (IH ltac:(auto with datatypes)).
    assert (Head := Rabs_le_inv _ _ (Each x (in_eq _ _))). destruct metric; split_extremes; lra.
  Qed.

  Definition metric_norm f items : R :=
    root metric (combine_terms metric (map (fun x => power metric (f x)) items)).

  Lemma norm_scale c f items : 0 <= c -> norm (fun x => c * f x) items = c * norm f items.
  Proof.
    intros C. unfold norm. rewrite <- (sqrt_square c) at 1 by easy.
    rewrite <- sqrt_mult_alt, <- sum_scale by nra.
    do 2 f_equal. apply map_ext. intros. unfold square. ring.
  Qed.

  (** The norm is monotone and homogeneous, and satisfies the triangle inequality. *)
  Lemma metric_norm_le a b f g h items :
    0 <= a -> 0 <= b -> (forall x, In x items -> 0 <= f x <= a * g x + b * h x) ->
    metric_norm f items <= a * metric_norm g items + b * metric_norm h items.
  Proof.
    intros Ha Hb Each. unfold metric_norm. destruct metric.
    - change (norm f items <= a * norm g items + b * norm h items). rewrite <- !norm_scale by easy.
      eapply Rle_trans; [|apply norm_triangle]. apply sqrt_le_1_alt, sum_le. intros x X%Each.
      apply Rmult_le_compat; lra.
    - induction items as [|x items IH]; simpl in *; [lra|].
      specialize (IH ltac:(auto)). specialize (Each x ltac:(auto)). lra.
    - induction items as [|x items IH]; simpl in *; [lra|].
      specialize (IH ltac:(auto)). specialize (Each x ltac:(auto)). split_extremes; nra.
  Qed.
End Terms.
