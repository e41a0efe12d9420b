(** Sums, extremes and sorting of lists of reals. *)

From Coq Require Export Reals List Bool Lia Lra Psatz Permutation.
From Flocq Require Export Core.
From Unitfree Require Export Reference.
Export ListNotations Real.
Global Open Scope R_scope.

Lemma leb_iff x y : Rle_bool x y = true <-> x <= y.
Proof. destruct (Rle_bool_spec x y); split; intros; (easy || lra). Qed.

Lemma ltb_iff x y : Rlt_bool x y = true <-> x < y.
Proof. destruct (Rlt_bool_spec x y); split; intros; (easy || lra). Qed.

(** * Any lists *)

Lemma filter_map {A B} (f : A -> B) test items :
  filter test (map f items) = map f (filter (fun x => test (f x)) items).
Proof. induction items as [|x items IH]; simpl; [easy|]. destruct (test (f x)); simpl; now rewrite IH. Qed.

Lemma filter_comm {A} (p q : A -> bool) items : filter p (filter q items) = filter q (filter p items).
Proof.
  induction items as [|x items IH]; simpl; [easy|].
  destruct (p x) eqn:P, (q x) eqn:Q; simpl; now rewrite ?P, ?Q, IH.
Qed.

Lemma filter_all {A} (test : A -> bool) items :
  (forall x, In x items -> test x = true) -> filter test items = items.
Proof. induction items as [|x items IH]; simpl; intros H; [easy|]. rewrite H, IH; auto. Qed.

Lemma filter_permutation {A} (test : A -> bool) a b :
  Permutation a b -> Permutation (filter test a) (filter test b).
Proof.
  induction 1; simpl; [easy | destruct (test x); auto | | eauto using perm_trans].
  destruct (test x), (test y); auto using perm_swap.
Qed.

Lemma existsb_map {A B} (f : A -> B) test items :
  existsb test (map f items) = existsb (fun x => test (f x)) items.
Proof. induction items; simpl; congruence. Qed.

Lemma existsb_permutation {A} (test : A -> bool) a b : Permutation a b -> existsb test a = existsb test b.
Proof. induction 1; simpl; try congruence. now destruct (test x), (test y). Qed.

Lemma count_permutation {A} (test : A -> bool) a b : Permutation a b -> count test a = count test b.
Proof. intros. now apply Permutation_length, filter_permutation. Qed.

Lemma count_map {A B} (f : A -> B) test items : count test (map f items) = count (fun x => test (f x)) items.
Proof. unfold count. now rewrite filter_map, map_length. Qed.

Lemma count_none {A} (test : A -> bool) items :
  (forall x, In x items -> test x = false) -> count test items = 0%nat.
Proof. unfold count. induction items as [|x items IH]; simpl; intros H; [easy|]. rewrite H; auto. Qed.

Lemma count_monotone {A} (p q : A -> bool) items :
  (forall x, In x items -> p x = true -> q x = true) -> (count p items <= count q items)%nat.
Proof.
  unfold count. induction items as [|x items IH]; simpl; intros Implies; [easy|]. specialize (IH ltac:(auto)).
  destruct (p x) eqn:P; [rewrite Implies by auto | destruct (q x)]; simpl; lia.
Qed.

Lemma filter_same_count {A} (p q : A -> bool) items :
  (forall x, In x items -> p x = true -> q x = true) -> (count q items <= count p items)%nat ->
  filter p items = filter q items.
Proof.
  induction items as [|x items IH]; intros Implies; [easy|].
  assert (Rest := count_monotone p q items ltac:(auto with datatypes)). unfold count in *. simpl in *.
  destruct (p x) eqn:P; [rewrite Implies by auto | destruct (q x)]; simpl; intros; rewrite IH; auto; lia.
Qed.

Lemma forallb_ext_in {A} (p q : A -> bool) items :
  (forall x, In x items -> p x = q x) -> forallb p items = forallb q items.
Proof. induction items; simpl; intros Same; [easy|]. now rewrite Same, IHitems by auto. Qed.

Lemma per_column_length {A} width (f : nat -> A) : length (per_column width f) = width.
Proof. unfold per_column. now rewrite map_length, seq_length. Qed.

Lemma per_column_ext {A} width (f g : nat -> A) :
  (forall j, (j < width)%nat -> f j = g j) -> per_column width f = per_column width g.
Proof. intros H. apply map_ext_in. intros j J%in_seq. apply H. lia. Qed.

Lemma nth_map_inside {A B} (f : A -> B) items i a b :
  (i < length items)%nat -> nth i (map f items) b = f (nth i items a).
Proof. intros. rewrite (nth_indep _ b (f a)), map_nth; [easy | now rewrite map_length]. Qed.

Lemma map_nth_seq {A} (items : list A) default :
  map (fun i => nth i items default) (seq 0 (length items)) = items.
Proof. induction items as [|x items IH]; simpl; [easy|]. now rewrite <- seq_shift, map_map, IH. Qed.

Lemma nth_per_column {A} width (f : nat -> A) j default :
  (j < width)%nat -> nth j (per_column width f) default = f j.
Proof. intros. unfold per_column. rewrite (nth_map_inside _ _ _ 0%nat), seq_nth; now rewrite ?seq_length. Qed.

Lemma cell_per_column width f j : (j < width)%nat -> cell j (per_column width f) = f j.
Proof. apply nth_per_column. Qed.

(** * Extremes *)

Lemma extreme_spec {A} (pick : A -> A -> A) (le : A -> A -> Prop) default items :
  (forall x y, pick x y = x /\ le x y \/ pick x y = y /\ le y x) ->
  (forall x y z, le x y -> le y z -> le x z) ->
  let best := fold_right pick (nth 0 items default) items in
  (items <> [] -> In best items) /\ forall x, In x items -> le best x.
Proof.
  intros Pick Trans.
  assert (Refl : forall x, le x x) by (intros x; now destruct (Pick x x)).
  assert (Fold : forall start, let best := fold_right pick start items in
    In best (start :: items) /\ forall x, In x items -> le best x).
  { intros start. induction items as [|y items [Inside Least]]; simpl in *; [tauto|].
    destruct (Pick y (fold_right pick start items)) as [[-> L]|[-> L]];
      (split; [tauto | intros x [<-|X]; eauto]). }
  destruct (Fold (nth 0 items default)) as [[Start|Inside] Least]; split; auto.
  intros. rewrite <- Start. destruct items; simpl; tauto.
Qed.

Lemma smallest_spec values :
  (values <> [] -> In (smallest values) values) /\ forall x, In x values -> smallest values <= x.
Proof.
  apply (extreme_spec lesser Rle); intros; [|lra]. unfold lesser. destruct (Rle_bool_spec x y); lra.
Qed.

Lemma largest_spec values :
  (values <> [] -> In (largest values) values) /\ forall x, In x values -> x <= largest values.
Proof.
  apply (extreme_spec greater (fun x y => y <= x)); intros; [|lra].
  unfold greater. destruct (Rle_bool_spec x y); lra.
Qed.

Lemma lowest_spec numbers :
  (numbers <> [] -> In (lowest numbers) numbers) /\ forall i, In i numbers -> (lowest numbers <= i)%nat.
Proof.
  unfold lowest. replace (hd 0%nat numbers) with (nth 0 numbers 0%nat) by now destruct numbers.
  apply (extreme_spec Nat.min le); lia.
Qed.

Lemma in_not_nil {A} (x : A) items : In x items -> items <> [].
Proof. now destruct items. Qed.

Lemma smallest_attained {A} (f : A -> R) items :
  items <> [] ->
  exists x, In x items /\ smallest (map f items) = f x /\ forall y, In y items -> f x <= f y.
Proof.
  intros Some. destruct (smallest_spec (map f items)) as [Inside Least].
  destruct (proj1 (in_map_iff _ _ _) (Inside ltac:(now destruct items))) as (x & E & X).
  exists x. repeat split; auto. intros. rewrite E. auto using in_map.
Qed.

Lemma le_smallest {A} (f : A -> R) items bound :
  items <> [] -> bound <= smallest (map f items) <-> forall y, In y items -> bound <= f y.
Proof.
  intros Some. destruct (smallest_attained f items Some) as (x & X & -> & Least).
  split; auto. intros B y Y%Least. lra.
Qed.

Lemma extreme_permutation {A} (best : list A -> A) (le : A -> A -> Prop) a b :
  (forall items, (items <> [] -> In (best items) items) /\ forall x, In x items -> le (best items) x) ->
  (forall x y, le x y -> le y x -> x = y) -> Permutation a b -> best a = best b.
Proof.
  intros Spec Antisym P. destruct a as [|x a]; [now rewrite (Permutation_nil P)|].
  assert (b <> []) by (intros ->; now apply Permutation_sym, Permutation_nil in P).
  apply Antisym; apply Spec; [rewrite P | rewrite <- P]; now apply Spec.
Qed.

Lemma smallest_permutation a b : Permutation a b -> smallest a = smallest b.
Proof. apply (extreme_permutation _ Rle _ _ smallest_spec). intros; lra. Qed.

Lemma largest_permutation a b : Permutation a b -> largest a = largest b.
Proof. apply (extreme_permutation _ (fun x y => y <= x) _ _ largest_spec). intros; lra. Qed.

Lemma lowest_permutation a b : Permutation a b -> lowest a = lowest b.
Proof. apply (extreme_permutation _ le _ _ lowest_spec). lia. Qed.

(** * Sorting *)

Lemma insert_comm x y values : insert x (insert y values) = insert y (insert x values).
Proof.
  induction values as [|z values IH]; simpl;
    repeat (match goal with |- context [Rle_bool ?a ?b] => destruct (Rle_bool_spec a b) end; simpl);
    try lra; try congruence; now replace y with x by lra.
Qed.

Lemma sorted_permutation a b : Permutation a b -> sorted a = sorted b.
Proof. induction 1; simpl; auto using insert_comm; congruence. Qed.

Lemma insert_permutes x values : Permutation (insert x values) (x :: values).
Proof.
  induction values as [|y values IH]; simpl; [easy|].
  destruct (Rle_bool x y); [easy|]. rewrite IH. apply perm_swap.
Qed.

Lemma sorted_permutes values : Permutation (sorted values) values.
Proof. induction values; simpl; [easy|]. rewrite insert_permutes. auto. Qed.

Fixpoint ascending (values : list R) : Prop :=
  match values with [] => True | x :: rest => (forall y, In y rest -> x <= y) /\ ascending rest end.

Lemma sorted_ascending values : ascending (sorted values).
Proof.
  induction values as [|x values Ascending]; simpl; [easy|].
  induction (sorted values) as [|y rest IH]; simpl; [easy|]. destruct Ascending as [Least Rest].
  destruct (Rle_bool_spec x y); simpl; repeat split; auto.
  - intros z [<-|Z%Least]; lra.
  - intros z. rewrite insert_permutes. intros [<-|Z%Least]; lra.
Qed.

(** The value at a rank of the sorted list, described without sorting. *)
Lemma le_sorted_cell values rank x :
  (rank < length values)%nat ->
  x <= cell rank (sorted values) <-> (count (fun y => Rlt_bool y x) values <= rank)%nat.
Proof.
  rewrite <- (count_permutation _ _ _ (sorted_permutes values)).
  rewrite <- (Permutation_length (sorted_permutes values)).
  generalize (sorted_ascending values). revert rank.
  induction (sorted values) as [|y rest IH]; simpl; intros rank Ascending Inside; [lia|].
  destruct Ascending as [Least Rest]. destruct (Rlt_bool_spec y x) as [Below|Above].
  - unfold count, cell in *. simpl. rewrite Rlt_bool_true by easy. simpl.
    destruct rank; [split; [lra|lia]|]. rewrite IH by (easy || lia). lia.
  - assert (All : forall z, In z (y :: rest) -> x <= z) by (intros z [<-|Z%Least]; lra).
    rewrite count_none by auto using Rlt_bool_false. split; [lia|]. intros _. now apply All, nth_In.
Qed.

Lemma sorted_length values : length (sorted values) = length values.
Proof. apply Permutation_length, sorted_permutes. Qed.

Lemma sorted_cell_monotone {A} (f g : A -> R) items rank :
  (forall x, In x items -> f x <= g x) ->
  cell rank (sorted (map f items)) <= cell rank (sorted (map g items)).
Proof.
  intros Ordered. destruct (Nat.lt_ge_cases rank (length items)).
  - assert (Low := Rle_refl (cell rank (sorted (map f items)))).
    rewrite le_sorted_cell, count_map in * by now rewrite map_length. eapply Nat.le_trans; [|exact Low].
    apply count_monotone. intros x X%Ordered. rewrite !ltb_iff. lra.
  - unfold cell. rewrite !nth_overflow by now rewrite sorted_length, map_length. lra.
Qed.

Lemma count_up_to_sorted_cell values rank :
  (rank < length values)%nat -> (rank < count (fun y => Rle_bool y (cell rank (sorted values))) values)%nat.
Proof.
  rewrite <- (count_permutation _ _ _ (sorted_permutes values)), <- sorted_length.
  generalize (sorted_ascending values). revert rank. unfold count, cell.
  induction (sorted values) as [|y rest IH]; simpl; intros rank Ascending Inside; [lia|].
  destruct Ascending as [Least Rest], rank as [|rank].
  - rewrite Rle_bool_true by lra. simpl. lia.
  - rewrite Rle_bool_true by (apply Least, nth_In; lia). apply -> Nat.succ_lt_mono. apply IH; [easy | lia].
Qed.

(** * Sums *)

Lemma sum_permutation a b : Permutation a b -> sum a = sum b.
Proof. induction 1; simpl; lra. Qed.

Lemma len_map (f : R -> R) values : len (map f values) = len values.
Proof. unfold len. now rewrite map_length. Qed.

Lemma len_INR values : len values = INR (length values).
Proof. unfold len. now rewrite INR_IZR_INZ. Qed.

Section Sums.
  Context {A : Type}.
  Implicit Types (f g h : A -> R) (items : list A).

  Lemma sum_le f g items : (forall x, In x items -> f x <= g x) -> sum (map f items) <= sum (map g items).
  Proof. induction items; simpl; intros; [lra|]. apply Rplus_le_compat; auto. Qed.

  Lemma sum_nonneg f items : (forall x, In x items -> 0 <= f x) -> 0 <= sum (map f items).
  Proof. induction items; simpl; intros; [lra|]. apply Rplus_le_le_0_compat; auto. Qed.

  Lemma sum_scale c f items : sum (map (fun x => c * f x) items) = c * sum (map f items).
  Proof. induction items; simpl; lra. Qed.

  Lemma sum_squares_nonneg f items : 0 <= sum (map (fun x => square (f x)) items).
  Proof. apply sum_nonneg. intros. apply Rle_0_sqr. Qed.

  Lemma sum_squares_zero f items :
    sum (map (fun x => square (f x)) items) = 0 <-> forall x, In x items -> f x = 0.
  Proof.
    induction items as [|x items IH]; simpl; [easy|].
    assert (Rest := sum_squares_nonneg f items). unfold square at 1. split.
    - intros Zero y [<-|Y]; [nra|]. apply IH; [nra|easy].
    - intros Zero. rewrite (proj2 IH), Zero by auto. lra.
  Qed.

  Definition norm f items : R := sqrt (sum (map (fun x => square (f x)) items)).

  Lemma norm_triangle f g items : norm (fun x => f x + g x) items <= norm f items + norm g items.
  Proof.
    unfold norm. induction items as [|x items IH]; simpl; [rewrite sqrt_0; lra|].
    assert (F := sum_squares_nonneg f items). assert (G := sum_squares_nonneg g items).
    assert (FG := sum_squares_nonneg (fun x => f x + g x) items). simpl in FG.
    rewrite <- (sqrt_sqrt _ F), <- (sqrt_sqrt _ G), <- (sqrt_sqrt _ FG).
    set (c := sqrt (sum _)) in *.
    set (a := sqrt (sum (map (fun x => square (f x)) items))) in *.
    set (b := sqrt (sum (map (fun x => square (g x)) items))) in *. assert (0 <= c) by apply sqrt_pos.
    (* The triangle inequality of the plane. *)
    assert (Plane := triangle (f x) a (- g x) (- b) 0 0). unfold dist_euc, Rsqr, square in *.
    eapply Rle_trans; [|eapply Rle_trans; [exact Plane|]].
    - apply sqrt_le_1_alt. assert (c * c <= (a + b) * (a + b)) by now apply Rmult_le_compat. lra.
    - apply Rplus_le_compat; apply sqrt_le_1_alt; lra.
  Qed.
End Sums.
