(** Voters and the elected class read neither row numbers nor, until the last tie, class names. *)

From Unitfree Require Export Invariance.

Implicit Types (rows : Rows) (row : Entry R).

(** * The same rows under other numbers. [tag i] is whatever row i carries, such as its class. *)

Section Renumbering.
  Context {A : Type} (tag new_tag : nat -> A).

  Definition same_ballots rows (new_rows : Rows) : Prop :=
    Permutation (map (fun row => (new_tag (number row), ends row)) new_rows)
                (map (fun row => (tag (number row), ends row)) rows).

  Lemma ballots_map {B} (f : A -> Interval R -> B) rows new_rows :
    same_ballots rows new_rows ->
    Permutation (map (fun row => f (new_tag (number row)) row) new_rows)
      (map (fun row => f (tag (number row)) row) rows).
  Proof. intros Same%(Permutation_map (fun '(a, ends) => f a ends)). now rewrite !map_map in Same. Qed.

  Lemma ballots_filter (test : A -> Interval R -> bool) rows new_rows :
    same_ballots rows new_rows ->
    same_ballots (filter (fun row => test (tag (number row)) row) rows)
                 (filter (fun row => test (new_tag (number row)) row) new_rows).
  Proof.
    intros Same%(filter_permutation (fun '(a, ends) => test a ends)). now rewrite !filter_map in Same.
  Qed.

  Lemma ballots_length rows new_rows : same_ballots rows new_rows -> length new_rows = length rows.
  Proof. intros Same%Permutation_length. now rewrite !map_length in Same. Qed.

  Lemma ballots_sorted (end_ : Interval R -> R) rows new_rows :
    same_ballots rows new_rows ->
    sorted (map (fun row => end_ row) new_rows) = sorted (map (fun row => end_ row) rows).
  Proof. intros. now apply sorted_permutation, (ballots_map (fun _ => end_)). Qed.

  Lemma ballots_voting rows new_rows k :
    same_ballots rows new_rows -> same_ballots (voting_rows rows k) (voting_rows new_rows k).
  Proof.
    intros Same. unfold voting_rows. rewrite (ballots_sorted high _ _ Same).
    exact (ballots_filter (fun _ ends => Rle_bool (low ends) _) _ _ Same).
  Qed.

  Theorem voters_ignore_numbers rows new_rows k :
    same_ballots rows new_rows -> Permutation (map new_tag (voters new_rows k)) (map tag (voters rows k)).
  Proof. intros. unfold voters. rewrite !map_map. now apply (ballots_map (fun a _ => a)), ballots_voting. Qed.
End Renumbering.

(** * The same classes under other names *)

Section Renaming.
  Variable rename : nat -> nat.
  Hypothesis Injective : forall c d, rename c = rename d -> c = d.

  Let renamed (classes new_classes : list nat) := Permutation new_classes (map rename classes).

  Lemma renamed_map {B} (f new_f : nat -> B) classes new_classes :
    renamed classes new_classes -> (forall c, new_f (rename c) = f c) ->
    Permutation (map new_f new_classes) (map f classes).
  Proof. intros Renamed Same. now rewrite (Permutation_map new_f Renamed), map_map, (map_ext _ _ Same). Qed.

  Lemma renamed_filter (test new_test : nat -> bool) classes new_classes :
    renamed classes new_classes -> (forall c, new_test (rename c) = test c) ->
    renamed (filter test classes) (filter new_test new_classes).
  Proof.
    intros Renamed Same. unfold renamed.
    now rewrite (filter_permutation new_test _ _ Renamed), filter_map, (filter_ext _ _ Same).
  Qed.

  Lemma renamed_nodup classes new_classes :
    renamed classes new_classes -> renamed (nodup Nat.eq_dec classes) (nodup Nat.eq_dec new_classes).
  Proof.
    unfold renamed. intros Renamed.
    apply NoDup_Permutation; auto using NoDup_nodup, FinFun.Injective_map_NoDup.
    intros c. rewrite nodup_In, Renamed, !in_map_iff. now setoid_rewrite nodup_In.
  Qed.

  Lemma renamed_most_rows sizes new_sizes classes new_classes :
    renamed classes new_classes -> (forall c, new_sizes (rename c) = sizes c) ->
    renamed (most_rows sizes classes) (most_rows new_sizes new_classes).
  Proof.
    intros Renamed Sizes. apply renamed_filter; auto. intros c.
    now rewrite Sizes, (Permutation_list_max (renamed_map _ _ _ _ Renamed Sizes)).
  Qed.

  Section Stages.
    Variables lows highs new_lows new_highs : nat -> list R.
    Hypothesis Lows : forall c, new_lows (rename c) = lows c.
    Hypothesis Highs : forall c, new_highs (rename c) = highs c.

    Lemma renamed_most_votes weigh classes new_classes :
      renamed classes new_classes ->
      renamed (most_votes weigh lows highs classes) (most_votes weigh new_lows new_highs new_classes).
    Proof.
      intros Renamed. apply renamed_filter; auto. intros c. rewrite Lows. f_equal.
      apply largest_permutation, renamed_map; auto. intros. now rewrite Highs.
    Qed.

    Lemma renamed_nearer_voters ranks : forall classes new_classes,
      renamed classes new_classes ->
      renamed (fold_left (nearer_voters lows highs) ranks classes)
              (fold_left (nearer_voters new_lows new_highs) ranks new_classes).
    Proof.
      induction ranks as [|rank ranks IH]; [easy|]. intros classes new_classes Renamed. apply IH.
      unfold nearer_voters. set (present := filter _ classes). set (new_present := filter _ new_classes).
      assert (Present : renamed present new_present)
        by (apply renamed_filter; auto; intros; now rewrite Highs).
      rewrite (Permutation_length Present), map_length. destruct Nat.eqb; [easy|].
      apply renamed_filter; auto. intros c. rewrite Lows. f_equal.
      apply smallest_permutation, renamed_map; auto. intros. now rewrite Highs.
    Qed.
  End Stages.

  Variables labels new_labels : nat -> nat.
  Let same := same_ballots (fun i => rename (labels i)) new_labels.

  Lemma same_members c rows new_rows :
    same rows new_rows -> same (members labels c rows) (members new_labels (rename c) new_rows).
  Proof.
    intros Same%(ballots_filter _ _ (fun label _ => label =? rename c)%nat). unfold members.
    erewrite filter_ext; [exact Same|]. intros row. apply eq_true_iff_eq. rewrite !Nat.eqb_eq.
    split; [congruence | apply Injective].
  Qed.

  Theorem finalists_ignore_numbers_and_names metric rows new_rows k weighted :
    same rows new_rows ->
    Permutation (finalists metric new_rows new_labels k weighted)
      (map rename (finalists metric rows labels k weighted)).
  Proof.
    intros Same. assert (Voting := ballots_voting _ _ _ _ k Same). unfold finalists.
    assert (Sorted := fun end_ c => ballots_sorted _ _ end_ _ _ (same_members c _ _ Voting)).
    assert (Matched := existsb_permutation (fun x => Rle_bool x 0) _ _
      (ballots_map _ _ (fun _ => low) _ _ Voting)).
    rewrite !existsb_map in Matched. rewrite Matched, (ballots_length _ _ _ _ Same).
    apply renamed_most_rows; [|intros c; apply (ballots_length _ _ _ _ (same_members c _ _ Same))].
    apply renamed_nearer_voters, renamed_most_votes, renamed_nodup; try apply Sorted.
    unfold renamed. rewrite map_map. apply (ballots_map _ _ (fun label _ => label) _ _ Voting).
  Qed.
End Renaming.

Theorem class_names_decide_only_the_last_tie metric rows labels k weighted rename :
  (forall c d, rename c = rename d -> c = d) ->
  elect metric rows (fun i => rename (labels i)) k weighted =
  lowest (map rename (finalists metric rows labels k weighted)).
Proof.
  intros. apply lowest_permutation, finalists_ignore_numbers_and_names; [easy | apply Permutation_refl].
Qed.

(** * Whole tables, with σ fitted again. An example is a class and a row. *)

Notation Examples := (list (nat * Cells R)).
Definition example (examples : Examples) (i : nat) : nat * Cells R := nth i examples (0%nat, []).
Definition class_of (examples : Examples) (i : nat) : nat := fst (example examples i).

Lemma variance_permutation a b ddof : Permutation a b -> variance a ddof = variance b ddof.
Proof.
  intros Same. unfold variance, exact_mean, len.
  rewrite (sum_permutation _ _ Same), (Permutation_length Same).
  f_equal. now apply sum_permutation, Permutation_map.
Qed.

Lemma fit_ignores_row_order options (a b : list (Cells R)) :
  Permutation a b -> fit_scales options a = fit_scales options b.
Proof.
  intros Same. apply per_column_ext. intros j _.
  assert (Values : Permutation (present_values j a) (present_values j b)) by now apply Permutation_flat_map.
  unfold fit_scale, compute_mismatch_divisor, standard_deviation, is_constant.
  now rewrite !(variance_permutation _ _ _ Values), (largest_permutation _ _ Values),
    (smallest_permutation _ _ Values).
Qed.

Lemma ballots_of_a_table {A} (tag : nat * Cells R -> A) (examples : Examples) options query :
  map (fun row => (tag (example examples (number row)), ends row))
    (measured options (map snd examples) query) =
  map (fun e => (tag e,
    interval (Options.metric options) (fit_scales options (map snd examples)) query (snd e)))
    (filter (fun e => satisfies_constraints options query (snd e)) examples).
Proof.
  unfold measured. generalize (fit_scales options (map snd examples)). intros scales. symmetry.
  rewrite <- (map_nth_seq examples (0%nat, [])) at 1.
  rewrite intervals_by_number, !filter_map, !map_map, map_length.
  erewrite filter_ext; [apply map_ext|]; intros i; cbn [number ends]; now rewrite <- (map_nth snd).
Qed.

Lemma shuffled_ballots {A} (tag : nat * Cells R -> A) (examples shuffled : Examples) options query :
  Permutation shuffled examples ->
  same_ballots (fun i => tag (example examples i)) (fun i => tag (example shuffled i))
    (measured options (map snd examples) query) (measured options (map snd shuffled) query).
Proof.
  intros Same. unfold same_ballots. rewrite !ballots_of_a_table.
  rewrite (fit_ignores_row_order _ _ _ (Permutation_map snd Same)).
  now apply Permutation_map, filter_permutation.
Qed.

Theorem row_order_changes_no_vote (examples shuffled : Examples) options query k weighted :
  Permutation shuffled examples ->
  let rows table := measured options (map snd table) query in
  let predict table := elect (Options.metric options) (rows table) (class_of table) k weighted in
  Permutation (map (example shuffled) (voters (rows shuffled) k))
    (map (example examples) (voters (rows examples) k)) /\
  predict shuffled = predict examples.
Proof.
  intros Same rows predict. split.
  - apply voters_ignore_numbers. exact (shuffled_ballots (fun e => e) _ _ _ _ Same).
  - apply lowest_permutation. rewrite <- (map_id (finalists _ (rows examples) _ _ _)).
    apply finalists_ignore_numbers_and_names; [easy|]. exact (shuffled_ballots fst _ _ _ _ Same).
Qed.

(** * Someone wins: no stage of [elect] removes every class *)

Definition narrows (before after : list nat) : Prop := before <> [] -> after <> [] /\ incl after before.

Lemma narrows_trans a b c : narrows a b -> narrows b c -> narrows a c.
Proof. intros First Second [[Some Inner]%Second Outer]%First. eauto using incl_tran. Qed.

Lemma narrows_filter test classes :
  (classes <> [] -> exists c, In c classes /\ test c = true) -> narrows classes (filter test classes).
Proof. intros Passes [c C%filter_In]%Passes. eauto using incl_filter. Qed.

Lemma most_votes_narrows weigh lows highs classes :
  (forall c, sum (map weigh (highs c)) <= sum (map weigh (lows c))) ->
  narrows classes (most_votes weigh lows highs classes).
Proof.
  intros Totals. apply narrows_filter. intros Some. set (totals := map _ classes).
  assert (Largest : In (largest totals) totals) by (apply largest_spec; now destruct classes).
  apply in_map_iff in Largest as (c & <- & C). exists c. now rewrite leb_iff.
Qed.

Lemma nearer_voters_narrows lows highs ranks :
  (forall c rank, (rank < length (highs c))%nat -> cell rank (lows c) <= cell rank (highs c)) ->
  forall leaders, narrows leaders (fold_left (nearer_voters lows highs) ranks leaders).
Proof.
  intros Ordered. induction ranks as [|rank ranks IH]; intros leaders; [easy|].
  eapply narrows_trans; [|apply IH]. unfold nearer_voters. set (present := filter _ leaders).
  destruct (Nat.eqb_spec (length present) 0) as [|Some]; [easy|]. rewrite length_zero_iff_nil in Some.
  apply (narrows_trans _ present); [split; [easy | apply incl_filter]|]. apply narrows_filter. intros _.
  destruct (smallest_attained (fun c => cell rank (highs c)) present Some) as (c & C & -> & _).
  exists c. split; [easy|]. apply leb_iff, Ordered, Nat.ltb_lt. now apply filter_In in C.
Qed.

Lemma most_rows_narrows sizes leaders : narrows leaders (most_rows sizes leaders).
Proof.
  apply narrows_filter. intros Some. setoid_rewrite Nat.eqb_eq.
  induction leaders as [|c [|d leaders] IH]; [easy | exists c; simpl; lia |].
  destruct IH as (best & Best & Largest); [easy|].
  destruct (Nat.le_ge_cases (sizes c) (sizes best)); [exists best | exists c];
    simpl in *; (split; [tauto | lia]).
Qed.

(** The integer root in [weight] needs an end of at least 2^-4800. A d² between floats is far above that. *)
Definition can_be_weighed rows : Prop :=
  forall row, In row rows -> low row <= 0 \/ 1 <= low row * square ROOT_SCALE.

Lemma nearer_weighs_more metric weighted has_exact_match near far :
  near <= far -> (weighted = true -> has_exact_match = false -> 1 <= near * square ROOT_SCALE) ->
  weight metric weighted has_exact_match far <= weight metric weighted has_exact_match near.
Proof.
  intros Nearer Large. unfold weight. destruct weighted; cbn [negb]; [|lra].
  destruct has_exact_match; [do 2 case Rle_bool_spec; lra|].
  specialize (Large eq_refl eq_refl).
  assert (0 < near) by (generalize (Rle_0_sqr ROOT_SCALE), Large; unfold Rsqr, square;
    generalize ROOT_SCALE; intros; nra).
  destruct metric; [|apply Rmult_le_compat_l; [lra | now apply Rinv_le_contravar] ..].
  apply Rmult_le_compat_l; [apply IZR_le, Z.pow_nonneg; lia|]. apply Rinv_le_contravar.
  - apply IZR_lt, Z.sqrt_pos, Z.le_succ_l, Zfloor_lub. now apply Large.
  - apply IZR_le, Z.sqrt_le_mono, Zfloor_le, Rmult_le_compat_r; [apply Rle_0_sqr | easy].
Qed.

Theorem the_elected_class_has_a_voter metric rows labels k weighted :
  well_formed rows -> (1 <= k <= length rows)%nat -> (weighted = true -> can_be_weighed rows) ->
  In (elect metric rows labels k weighted) (finalists metric rows labels k weighted) /\
  incl (finalists metric rows labels k weighted) (map labels (voters rows k)).
Proof.
  intros Formed K Weighable.
  assert (Ordered : forall c row, In row (members labels c (voting_rows rows k)) -> low row <= high row)
    by (intros c row Row%incl_filter%incl_filter; now apply Formed).
  set (classes := nodup Nat.eq_dec (map (fun row => labels (number row)) (voting_rows rows k))).
  assert (Narrows : narrows classes (finalists metric rows labels k weighted)).
  { eapply narrows_trans; [|apply most_rows_narrows].
    eapply narrows_trans; [apply most_votes_narrows | apply nearer_voters_narrows]; intros c; cbv beta.
    - rewrite !(sum_permutation _ _ (Permutation_map _ (sorted_permutes _))), !map_map.
      apply sum_le. intros row Row. apply nearer_weighs_more; [now apply (Ordered c)|].
      intros Weighted Unmatched%not_true_iff_false. apply incl_filter in Row.
      destruct (Weighable Weighted row (incl_filter _ _ _ Row)) as [Copy%leb_iff|]; [|easy].
      destruct Unmatched. apply existsb_exists. eauto.
    - intros rank _. apply sorted_cell_monotone, Ordered. }
  destruct Narrows as [Some Voted].
  - destruct (lowest_high_is_eligible rows Formed) as (row & Row & _); [intros ->; simpl in K; lia|].
    apply (in_not_nil (labels (number row))), nodup_In, (in_map (fun row => labels (number row))).
    apply in_voting_rows; [easy|]. split; [apply Row|]. destruct k; [lia | now apply eligible_contends].
  - split; [now apply lowest_spec|]. intros c C%Voted%nodup_In. unfold voters. now rewrite map_map.
Qed.
