(** What [is_stable], [are_voters_stable] and [is_class_stable] promise, on any intervals and any margins. *)

From Unitfree Require Export Rule.

Implicit Types (rows : Rows) (row other first : Entry R) (margins : nat -> R).

Definition move (new_ends : nat -> Interval R) rows : Rows :=
  map (fun row => {| number := number row; ends := new_ends (number row) |}) rows.

Definition close (margin : R) (old new : Interval R) : Prop :=
  Rabs (low new - low old) <= margin /\ Rabs (high new - high old) <= margin.

(** Wherever the ends lie, [first] is eligible and no row with a lower number is. *)
Definition surely_next rows margins first : Prop :=
  In first rows /\
  (forall other, In other (without (number first) rows) ->
     low first + margins (number first) <= high other - margins (number other)) /\
  forall row, In row rows ->
    (forall other, In other rows -> low row - margins (number row) <= high other + margins (number other)) ->
    (number first <= number row)%nat.

Lemma is_stable_step rows margins k :
  is_stable rows margins (S k) = true ->
  exists first, surely_next rows margins first /\ is_stable (without (number first) rows) margins k = true.
Proof.
  simpl. destruct find as [first|] eqn:Found; [|easy].
  apply find_some in Found as [First Number%Nat.eqb_eq]. rewrite <- Number.
  destruct existsb eqn:Blocked; [easy|]. exists first. repeat split; auto.
  - intros other Other. apply Rnot_lt_le. intros Blocks%ltb_iff.
    apply not_true_iff_false in Blocked. apply Blocked, existsb_exists. eauto.
  - intros row Row Low. rewrite Number. apply lowest_spec, in_map, filter_In.
    rewrite leb_iff, le_smallest; eauto.
Qed.

Lemma surely_next_is_chosen rows margins first (new : Entry R -> Entry R) :
  surely_next rows margins first -> well_formed (map new rows) ->
  (forall row, number (new row) = number row) ->
  (forall row, In row rows -> close (margins (number row)) row (new row)) ->
  choice (map new rows) = number first.
Proof.
  intros (First & Unblocked & Least) Formed Number Close. rewrite <- Number. apply choice_unique; auto.
  - split; [now apply in_map|]. intros ? (other & <- & Other)%in_map_iff.
    destruct (Nat.eq_dec (number other) (number first)) as [Same|Different].
    + rewrite (same_number (map new rows) (new first) (new other)); rewrite ?Number; auto using in_map.
      now apply Formed, in_map.
    + specialize (Unblocked other ltac:(now apply in_without)).
      destruct (Close _ First) as [?%Rabs_le_inv _], (Close _ Other) as [_ ?%Rabs_le_inv]. lra.
  - intros ? [(row & <- & Row)%in_map_iff Low]. rewrite !Number. apply Least; auto. intros other Other.
    specialize (Low _ (in_map new _ _ Other)).
    destruct (Close _ Row) as [?%Rabs_le_inv _], (Close _ Other) as [_ ?%Rabs_le_inv]. lra.
Qed.

Theorem stable_lists_survive_every_move margins new_ends k : forall rows,
  well_formed rows -> well_formed (move new_ends rows) ->
  (forall row, In row rows -> close (margins (number row)) row (new_ends (number row))) ->
  is_stable rows margins k = true -> nearest (move new_ends rows) k = nearest rows k.
Proof.
  induction k as [|k IH]; intros rows Formed NewFormed Close; [easy|].
  intros (first & Next & Stable)%is_stable_step.
  assert (Old : choice rows = number first).
  { rewrite <- (map_id rows). apply (surely_next_is_chosen rows margins); rewrite ?map_id; auto.
    intros row [Low%Rabs_le_inv _]%Close. split; apply Rabs_le; lra. }
  assert (New : choice (move new_ends rows) = number first) by now apply (surely_next_is_chosen rows margins).
  rewrite !nearest_step, Old, New by (destruct Next; now destruct rows).
  assert (Rest : without (number first) (move new_ends rows) = move new_ends (without (number first) rows))
    by (unfold without, move; now rewrite filter_map).
  rewrite Rest, IH; auto; [rewrite <- Rest; auto|]. intros row [Row _]%in_without. auto.
Qed.

(** [new_rows] are [rows] with each endpoint moved by at most its row's margin. *)
Definition perturbed margins rows (new_rows : Rows) : Prop :=
  well_formed rows /\ well_formed new_rows /\ exists new_ends, new_rows = move new_ends rows /\
    forall row, In row rows -> close (margins (number row)) row (new_ends (number row)).

Theorem stable_lists_are_invariant margins rows new_rows k :
  perturbed margins rows new_rows -> is_stable rows margins k = true -> nearest new_rows k = nearest rows k.
Proof. intros (Formed & NewFormed & new_ends & -> & Close). now apply stable_lists_survive_every_move. Qed.

(** * Voters and classes. Whatever the perturbation, each is a function of the old rows and the margins. *)

Section Perturbation.
  Variables (margins : nat -> R) (new : Entry R -> Entry R).
  Hypothesis Number : forall row, number (new row) = number row.

  Let within_margins rows :=
    forall row, In row rows -> close (margins (number row)) row (new row) /\ low (new row) <= high (new row).

  Lemma sorted_endpoint_bounds rows (endpoint : Interval R -> R) rank :
    (forall row, In row rows -> Rabs (endpoint (new row) - endpoint row) <= margins (number row)) ->
    cell rank (sort_endpoints rows margins endpoint (-1)) <=
    cell rank (sorted (map (fun row => endpoint row) (map new rows))) <=
    cell rank (sort_endpoints rows margins endpoint 1).
  Proof.
    intros Close. rewrite map_map. split; apply sorted_cell_monotone; intros ? ?%Close%Rabs_le_inv; lra.
  Qed.

  Lemma stable_voters_are_the_possible_ones rows k :
    within_margins rows -> (1 <= k <= length rows)%nat -> are_voters_stable rows margins k = true ->
    voting_rows (map new rows) k = map new (possible_voters rows margins k).
  Proof.
    intros Close K Stable. assert (Kth := sorted_endpoint_bounds rows high (Nat.pred k) ltac:(apply Close)).
    assert (Count := count_up_to_sorted_cell (map (fun row => high row) (map new rows)) (Nat.pred k)
      ltac:(rewrite !map_length; lia)).
    unfold voting_rows. set (kth := cell _ (sorted _)) in *. rewrite filter_map. f_equal.
    rewrite !count_map in Count. apply filter_same_count.
    - intros row [[Low%Rabs_le_inv _] _]%Close. rewrite !leb_iff. lra.
    - apply orb_true_iff in Stable as [Few%Nat.leb_le|Certain].
      + apply (Nat.le_trans _ k _ Few).
        apply (Nat.le_trans _ (S (Nat.pred k))); [lia|]. apply (Nat.le_trans _ _ _ Count), count_monotone.
        intros row [_ Ordered]%Close. rewrite !leb_iff. lra.
      + rewrite forallb_forall in Certain. apply count_monotone. intros row Row Possible.
        specialize (Certain row ltac:(now apply filter_In)).
        destruct (Close row Row) as [[Low%Rabs_le_inv _] _].
        rewrite leb_iff in *. lra.
  Qed.

  Section TieBreak.
    Variables min_lows lows max_lows min_highs highs max_highs : nat -> list R.
    Hypothesis Length : forall c, length (highs c) = length (max_highs c).
    Hypothesis Lows : forall c rank, cell rank (min_lows c) <= cell rank (lows c) <= cell rank (max_lows c).
    Hypothesis Highs :
      forall c rank, cell rank (min_highs c) <= cell rank (highs c) <= cell rank (max_highs c).
    Hypothesis Ordered : forall c rank, cell rank (lows c) <= cell rank (highs c).

    Lemma stable_tie_break ranks : forall leaders,
      is_tie_break_stable min_lows max_lows min_highs max_highs ranks leaders = true ->
      fold_left (nearer_voters lows highs) ranks leaders =
      fold_left (nearer_voters min_lows max_highs) ranks leaders.
    Proof.
      induction ranks as [|rank ranks IH]; intros leaders; [easy|]. cbn [is_tie_break_stable fold_left].
      intros [Certain <-%IH]%andb_true_iff. f_equal. rewrite forallb_forall in Certain. revert Certain.
      unfold nearer_voters. rewrite (filter_ext (fun c => rank <? length (highs c))%nat
        (fun c => rank <? length (max_highs c))%nat) by (intros; now rewrite Length).
      set (present := filter _ leaders). destruct Nat.eqb; [easy|]. intros Certain.
      apply filter_ext_in. intros c C. apply eq_true_iff_eq. split.
      - rewrite !leb_iff, !le_smallest by eauto. intros Kept d D%Kept.
        specialize (Lows c rank). specialize (Highs d rank). lra.
      - intros Kept. specialize (Certain c ltac:(now apply filter_In)). rewrite forallb_forall in Certain.
        rewrite leb_iff, le_smallest by eauto.
        intros d [<-%Nat.eqb_eq|D%leb_iff]%Certain%orb_true_iff; [easy|].
        specialize (Lows c rank). specialize (Highs d rank). lra.
    Qed.
  End TieBreak.

  Lemma members_map labels c rows : members labels c (map new rows) = map new (members labels c rows).
  Proof. unfold members. rewrite filter_map. f_equal. apply filter_ext. intros. now rewrite Number. Qed.

  Lemma uniform_votes (lows highs other_lows other_highs : nat -> list R) classes :
    (forall c, length (lows c) = length (other_lows c) /\ length (highs c) = length (other_highs c)) ->
    most_votes (fun _ => 1) lows highs classes = most_votes (fun _ => 1) other_lows other_highs classes.
  Proof.
    assert (Sum : forall a b :
      list R, length a = length b -> sum (map (fun _ => 1) a) = sum (map (fun _ => 1) b)).
    { induction a; intros [|y b]; try easy. intros [= Same]. simpl. f_equal. auto. }
    intros Length. apply filter_ext. intros c. f_equal; [|apply Sum, Length]. f_equal. apply map_ext. intros.
    apply Sum, Length.
  Qed.

  Lemma stable_finalists metric rows labels k :
    within_margins rows -> voting_rows (map new rows) k = map new (voting_rows rows k) ->
    is_class_stable rows margins labels k = true ->
    finalists metric (map new rows) labels k false =
    let endpoints endpoint sign c :=
      sort_endpoints (members labels c (voting_rows rows k)) margins endpoint sign in
    let classes := nodup Nat.eq_dec (map (fun row => labels (number row)) (voting_rows rows k)) in
    most_rows (fun c => length (members labels c rows))
      (fold_left (nearer_voters (endpoints low (-1)%Z) (endpoints high 1%Z)) (seq 0 (length rows))
         (most_votes (fun _ => 1) (endpoints low (-1)%Z) (endpoints high 1%Z) classes)).
  Proof.
    intros Close Voting [_ Stable]%andb_true_iff. unfold finalists. cbv beta zeta in *.
    rewrite Voting, map_length.
    assert (Member : forall c row, In row (members labels c (voting_rows rows k)) -> In row rows)
      by now intros c row Row%incl_filter%incl_filter.
    assert (Sizes : forall c, length (members labels c (map new rows)) = length (members labels c rows))
      by (intros; now rewrite members_map, map_length).
    unfold most_rows at 1. erewrite filter_ext by (intros; rewrite Sizes, (map_ext _ _ Sizes); reflexivity).
    apply (f_equal (most_rows (fun c => length (members labels c rows)))).
    rewrite map_map, (map_ext _ (fun row => labels (number row))) by (intros; now rewrite Number).
    change (weight metric false _) with (fun _ : R => 1).
    erewrite uniform_votes; [eapply stable_tie_break; [..|exact Stable]|]; intros;
      cbv beta; rewrite !members_map.
    - unfold sort_endpoints. now rewrite !sorted_length, !map_length.
    - apply sorted_endpoint_bounds. intros row Row%Member. now apply Close.
    - apply sorted_endpoint_bounds. intros row Row%Member. now apply Close.
    - apply sorted_cell_monotone. intros ? (row & <- & Row%Member)%in_map_iff. now apply Close.
    - unfold sort_endpoints. now rewrite !sorted_length, !map_length.
  Qed.
End Perturbation.

Theorem stable_votes_are_invariant margins rows new_rows k :
  perturbed margins rows new_rows -> (1 <= k <= length rows)%nat -> are_voters_stable rows margins k = true ->
  voters new_rows k = voters rows k /\
  forall metric labels, is_class_stable rows margins labels k = true ->
    elect metric new_rows labels k false = elect metric rows labels k false.
Proof.
  intros (Formed & NewFormed & new_ends & -> & Close) K Stable. unfold move in *.
  set (new := fun row : Entry R => _) in *.
  assert (New : forall row, In row rows ->
    close (margins (number row)) row (new row) /\ low (new row) <= high (new row)).
  { split; [now apply Close | now apply NewFormed, in_map]. }
  assert (Old : forall row, In row rows -> close (margins (number row)) row row /\ low row <= high row).
  { intros row Row. split; [|now apply Formed]. destruct (Close row Row) as [Low%Rabs_le_inv _].
    split; apply Rabs_le; lra. }
  assert (OldVoters := stable_voters_are_the_possible_ones margins (fun row => row) rows k Old K Stable).
  assert (NewVoters := stable_voters_are_the_possible_ones margins new rows k New K Stable).
  rewrite !map_id in OldVoters. rewrite <- OldVoters in NewVoters. split.
  - unfold voters. now rewrite NewVoters, map_map.
  - intros metric labels Class. unfold elect. f_equal. rewrite <- (map_id rows) at 2.
    rewrite !(stable_finalists margins); rewrite ?map_id; auto.
Qed.
