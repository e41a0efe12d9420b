(** The neighbour rule, on any intervals. *)

From Unitfree Require Export Lists.

Notation Rows := (list (Entry R)).
Implicit Types (rows kept : Rows) (row other : Entry R).

Definition well_formed rows : Prop :=
  NoDup (map number rows) /\ forall row, In row rows -> low row <= high row.

Definition eligible rows row : Prop := In row rows /\ forall other, In other rows -> low row <= high other.

(** Fewer than k rows are surely nearer. *)
Definition contends rows (k : nat) row : Prop :=
  (count (fun other => Rlt_bool (high other) (low row)) rows < k)%nat.

Lemma in_without i rows row : In row (without i rows) <-> In row rows /\ number row <> i.
Proof. unfold without. now rewrite filter_In, negb_true_iff, Nat.eqb_neq. Qed.

Lemma distinct_filter test rows : NoDup (map number rows) -> NoDup (map number (filter test rows)).
Proof.
  induction rows as [|row rows IH]; simpl; [easy|]. intros [New Distinct]%NoDup_cons_iff.
  destruct (test row); simpl; auto. constructor; auto.
  contradict New. revert New. apply incl_map, incl_filter.
Qed.

Lemma well_formed_filter test rows : well_formed rows -> well_formed (filter test rows).
Proof. intros [Distinct Ordered]. split; [now apply distinct_filter|]. intros row [? _]%filter_In. auto. Qed.

Lemma well_formed_without i rows : well_formed rows -> well_formed (without i rows).
Proof. apply well_formed_filter. Qed.
Global Hint Resolve well_formed_filter well_formed_without in_not_nil : core.

Lemma take_out rows row :
  well_formed rows -> In row rows -> Permutation rows (row :: without (number row) rows).
Proof.
  intros [Distinct _] Inside.
  apply in_split in Inside as (before & after & ->). rewrite map_app in Distinct.
  apply NoDup_remove_2 in Distinct. rewrite <- map_app in Distinct.
  unfold without. rewrite filter_app. simpl. rewrite Nat.eqb_refl. simpl.
  rewrite <- filter_app, filter_all; [symmetry; apply Permutation_middle|].
  intros other Other. apply negb_true_iff, Nat.eqb_neq. intros Same.
  apply Distinct. rewrite <- Same. now apply in_map.
Qed.

Lemma same_number rows row other :
  well_formed rows -> In row rows -> In other rows -> number other = number row -> other = row.
Proof. intros Formed Row. rewrite (take_out rows row) by easy. now intros [|?%in_without]. Qed.

(** * One step *)

Lemma lowest_passing (test : Entry R -> bool) rows witness :
  In witness rows -> test witness = true ->
  exists row, In row rows /\ test row = true /\ lowest (map number (filter test rows)) = number row /\
    forall other, In other rows -> test other = true -> (number row <= number other)%nat.
Proof.
  intros Witness Passes. destruct (lowest_spec (map number (filter test rows))) as [Inside Least].
  apply in_map_iff in Inside as (row & Number & [Row Test]%filter_In).
  - exists row. repeat split; auto. intros. rewrite Number. now apply Least, in_map, filter_In.
  - now apply (in_not_nil (number witness)), in_map, filter_In.
Qed.

Lemma lowest_high_is_eligible rows :
  well_formed rows -> rows <> [] ->
  exists row, eligible rows row /\ forall other, In other rows -> high row <= high other.
Proof.
  intros [_ Ordered] Some.
  destruct (smallest_attained (fun row => high row) rows Some) as (row & Row & _ & Least).
  exists row. repeat split; auto. intros. eapply Rle_trans; auto.
Qed.

Lemma choice_spec rows :
  well_formed rows -> rows <> [] ->
  exists row, eligible rows row /\ choice rows = number row /\
    forall other, eligible rows other -> (number row <= number other)%nat.
Proof.
  intros Formed Some. destruct (lowest_high_is_eligible rows Formed Some) as (witness & [Witness Low] & _).
  unfold choice. set (test := fun row => Rle_bool _ _).
  assert (Test : forall row, test row = true <-> forall other, In other rows -> low row <= high other).
  { intros row. unfold test. now rewrite leb_iff, le_smallest. }
  destruct (lowest_passing test rows witness) as (row & Row & Passes & -> & Least); [easy | now apply Test |].
  exists row. repeat split; [easy | now apply Test |]. intros other [? ?%Test]. auto.
Qed.

Lemma choice_unique rows row :
  well_formed rows -> eligible rows row ->
  (forall other, eligible rows other -> (number row <= number other)%nat) -> choice rows = number row.
Proof.
  intros Formed Row Least. destruct (choice_spec rows) as (other & Other & -> & Least'); auto.
  - destruct Row. eauto.
  - apply Nat.le_antisymm; auto.
Qed.

Lemma nearest_step rows k :
  rows <> [] -> nearest rows (S k) = choice rows :: nearest (without (choice rows) rows) k.
Proof. now destruct rows. Qed.

Lemma empty_or_not rows : rows = [] \/ rows <> [].
Proof. destruct rows; [now left | now right]. Qed.

Lemma length_without_choice rows :
  well_formed rows -> rows <> [] -> length rows = S (length (without (choice rows) rows)).
Proof.
  intros Formed Some. destruct (choice_spec rows Formed Some) as (row & [Row _] & -> & _).
  apply (Permutation_length (take_out rows row Formed Row)).
Qed.

Lemma ranking_step rows :
  well_formed rows -> rows <> [] -> ranking rows = choice rows :: ranking (without (choice rows) rows).
Proof. intros. unfold ranking. now rewrite length_without_choice, nearest_step. Qed.

Lemma ranking_induction (P : Rows -> Prop) :
  P [] ->
  (forall rows, well_formed rows -> rows <> [] -> P (without (choice rows) rows) -> P rows) ->
  forall rows, well_formed rows -> P rows.
Proof.
  intros Empty Step rows. remember (length rows) as n eqn:Length. revert rows Length.
  induction n as [|n IH]; intros rows Length Formed; [now destruct rows|].
  assert (rows <> []) by now destruct rows.
  rewrite length_without_choice in Length by easy. auto.
Qed.

(** * Whole lists *)

Theorem nearest_begins_the_ranking rows k : well_formed rows -> nearest rows k = firstn k (ranking rows).
Proof.
  intros Formed. revert rows Formed k. refine (ranking_induction _ _ _); [now intros []|].
  intros rows Formed Some IH [|k]; [easy|]. now rewrite ranking_step, nearest_step, IH.
Qed.

Theorem ranking_lists_each_row_once rows : well_formed rows -> Permutation (ranking rows) (map number rows).
Proof.
  revert rows. refine (ranking_induction _ _ _); [easy|]. intros rows Formed Some IH.
  rewrite ranking_step, IH by easy. destruct (choice_spec rows Formed Some) as (row & [Row _] & -> & _).
  symmetry. apply (Permutation_map number (take_out rows row Formed Row)).
Qed.

Lemma nearest_are_rows rows k i : well_formed rows -> In i (nearest rows k) -> In i (map number rows).
Proof.
  intros Formed. rewrite nearest_begins_the_ranking, <- ranking_lists_each_row_once by easy.
  intros. rewrite <- (firstn_skipn k). auto using in_or_app.
Qed.

Theorem listed_rows_could_be_nearer rows k row other :
  well_formed rows -> In row rows -> In other rows ->
  In (number row) (nearest rows k) -> ~ In (number other) (nearest rows k) -> low row <= high other.
Proof.
  revert rows. induction k as [|k IH]; intros rows Formed Row Other; [easy|].
  rewrite nearest_step by eauto. destruct (choice_spec rows) as (first & [First Low] & -> & _); eauto.
  simpl. intros Listed Unlisted. destruct (Nat.eq_dec (number first) (number row)) as [Same|Later].
  - rewrite <- (same_number rows row first); auto.
  - apply (IH (without (number first) rows)); rewrite ?in_without; intuition.
Qed.

(** * Rows that cannot matter *)

Lemma eligible_contends rows k row : eligible rows row -> contends rows (S k) row.
Proof. intros [_ Low]. unfold contends. rewrite count_none; auto using Rlt_bool_false. lia. Qed.

Lemma contends_before_a_step rows k row first :
  well_formed rows -> In first rows -> contends (without (number first) rows) k row ->
  contends rows (S k) row.
Proof.
  intros Formed First. unfold contends. rewrite (count_permutation _ _ _ (take_out rows first Formed First)).
  unfold count. simpl. destruct Rlt_bool; simpl; lia.
Qed.

Lemma choice_among_kept rows kept :
  well_formed rows -> well_formed kept -> rows <> [] -> incl kept rows ->
  (forall row, eligible rows row -> In row kept) -> choice kept = choice rows.
Proof.
  intros Formed KeptFormed Some Part Kept.
  destruct (choice_spec rows Formed Some) as (first & First & -> & Least).
  destruct (lowest_high_is_eligible rows Formed Some) as (best & Best%Kept & Lowest).
  apply choice_unique; auto.
  - split; auto. intros other Other. now apply First, Part.
  - intros row [Row Low]. apply Least. split; auto. intros other Other.
    apply (Rle_trans _ (high best)); auto.
Qed.

Lemma nearest_among_contenders k : forall rows kept,
  well_formed rows -> well_formed kept -> incl kept rows ->
  (forall row, In row rows -> contends rows k row -> In row kept) -> nearest kept k = nearest rows k.
Proof.
  induction k as [|k IH]; intros rows kept Formed KeptFormed Part Kept; [easy|].
  destruct (empty_or_not rows) as [->|Some]; [now rewrite (incl_l_nil Part)|].
  assert (Eligible : forall row, eligible rows row -> In row kept).
  { intros row Row. apply Kept; [apply Row | now apply eligible_contends]. }
  destruct (choice_spec rows Formed Some) as (first & First & Number & _).
  rewrite !nearest_step, (choice_among_kept rows kept), Number by eauto. f_equal. apply IH; auto.
  - intros row. rewrite !in_without. intuition.
  - intros row. rewrite !in_without. intros [Row Later] Contends. split; auto.
    apply Kept, (contends_before_a_step rows k row first); auto; apply First.
Qed.

Lemma in_voting_rows rows k row :
  (1 <= k <= length rows)%nat -> In row (voting_rows rows k) <-> In row rows /\ contends rows k row.
Proof.
  intros K. unfold voting_rows, contends.
  rewrite filter_In, leb_iff, le_sorted_cell, count_map by (rewrite map_length; lia). intuition lia.
Qed.

Theorem discarding_changes_no_list rows kept k :
  well_formed rows -> well_formed kept -> (1 <= k <= length rows)%nat ->
  incl (voting_rows rows k) kept -> incl kept rows -> nearest kept k = nearest rows k.
Proof.
  intros Formed KeptFormed K Voters Part. apply nearest_among_contenders; auto.
  intros. now apply Voters, in_voting_rows.
Qed.

(** * Shards *)

Definition candidates (k : nat) (shard : Rows) : Rows :=
  if (length shard <? k)%nat then shard else voting_rows shard k.

Lemma candidates_filter k (shard : Rows) : exists test, candidates k shard = filter test shard.
Proof.
  unfold candidates, voting_rows. destruct Nat.ltb; [|eauto]. exists (fun _ => true). now rewrite filter_all.
Qed.

Lemma merged_candidates_are_a_part k (shards : list Rows) :
  exists discarded, Permutation (concat shards) (discarded ++ flat_map (candidates k) shards).
Proof.
  induction shards as [|shard shards [discarded IH]]; [now exists []|]. simpl.
  destruct (candidates_filter k shard) as [test ->].
  exists (filter (fun row => negb (test row)) shard ++ discarded).
  rewrite IH, <- app_assoc, (Permutation_app_swap_app discarded), (app_assoc (filter _ _)).
  apply Permutation_app_tail. induction shard as [|row shard Split]; simpl; [easy|].
  destruct (test row); simpl; auto using Permutation_cons_app.
Qed.

Theorem merging_shards_gives_the_whole_list rows (shards : list Rows) k :
  well_formed rows -> Permutation rows (concat shards) ->
  nearest (flat_map (candidates k) shards) k = nearest rows k.
Proof.
  intros Formed Split. destruct (merged_candidates_are_a_part k shards) as [discarded Merged].
  rewrite <- Split in Merged.
  assert (Part : incl (flat_map (candidates k) shards) rows) by (intro; rewrite Merged; auto using in_or_app).
  apply nearest_among_contenders; auto.
  - destruct Formed as [Distinct Ordered]. split; auto. rewrite Merged in Distinct. clear Merged.
    induction discarded; [easy | inversion Distinct; auto].
  - intros row Row Contends. rewrite Split in Row. apply in_concat in Row as (shard & Shard & Row).
    apply in_flat_map. exists shard. split; auto. unfold candidates.
    destruct (Nat.ltb_spec (length shard) k); auto.
    unfold contends in Contends. rewrite (count_permutation _ _ _ Split) in Contends.
    apply in_split in Shard as (before & after & ->). unfold count in Contends.
    rewrite concat_app, concat_cons, !filter_app, !app_length in Contends.
    apply in_voting_rows; [lia|]. split; auto. unfold contends, count. lia.
Qed.

(** * Radius *)

Section Radius.
  Variable limit : R.
  Let inside rows := filter (fun row => Rle_bool (low row) limit) rows.

  Lemma choice_inside rows row :
    well_formed rows -> In row (inside rows) -> choice rows = number row -> choice (inside rows) = number row.
  Proof.
    intros Formed Inside Number. assert (Row := incl_filter _ _ _ Inside).
    destruct (choice_spec rows) as (first & [First Low] & Same & Least); eauto.
    assert (first = row) as -> by (apply (same_number rows); congruence).
    apply choice_unique; [now apply well_formed_filter | split; auto |].
    - intros other [Other _]%filter_In. auto.
    - intros rival [[Rival Near%leb_iff]%filter_In RivalLow]. apply Least. split; auto. intros other Other.
      destruct (Rle_bool_spec (low other) limit).
      + apply RivalLow, filter_In. now rewrite leb_iff.
      + apply Formed in Other. lra.
  Qed.

  Lemma ranking_inside (test : nat -> bool) : forall rows, well_formed rows ->
    (forall row, In row rows -> test (number row) = Rle_bool (low row) limit) ->
    filter test (ranking rows) = ranking (inside rows).
  Proof.
    refine (ranking_induction _ _ _); [easy|]. intros rows Formed Some IH Test.
    rewrite ranking_step by easy. simpl. rewrite IH by (intros row [Row _]%in_without; auto).
    replace (inside (without _ rows)) with (without (choice rows) (inside rows)) by apply filter_comm.
    destruct (choice_spec rows Formed Some) as (first & [First _] & Number & _).
    rewrite Number, Test by easy. destruct (Rle_bool (low first) limit) eqn:Near.
    - assert (In first (inside rows)) by now apply filter_In.
      rewrite (ranking_step (inside rows)), (choice_inside rows first); eauto. now apply well_formed_filter.
    - f_equal. apply filter_all. intros row [Row RowNear]%filter_In.
      apply negb_true_iff, Nat.eqb_neq. intros Same%(same_number rows); congruence.
  Qed.
End Radius.

Theorem within_ranks_its_own_rows metric rows radius :
  well_formed rows ->
  within metric rows radius = ranking (filter (fun row => Rle_bool (low row) (power metric radius)) rows).
Proof.
  intros Formed. apply ranking_inside; auto. intros row Row. apply eq_true_iff_eq. rewrite existsb_exists.
  split.
  - intros (other & [Other Near]%filter_In & Same%Nat.eqb_eq). now rewrite <- (same_number rows row other).
  - exists row. now rewrite filter_In, Nat.eqb_refl.
Qed.
