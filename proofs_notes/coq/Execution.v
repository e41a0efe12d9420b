(** The definitions over the rationals, which the port runs, give the same results as those over the
    reals, which the theorems are about. Each lemma carries [Q2R] through one definition. *)

From Coq Require Import QArith Qabs Qround Qreals.
From Unitfree Require Export Lists.
Local Open Scope R_scope.

Notation reals := (map Q2R).
Definition real_ends (ends : Interval Q) : Interval R := {| low := Q2R (low ends); high := Q2R (high ends) |}.
Definition real_entry (row : Entry Q) : Entry R := {| number := number row; ends := real_ends row |}.
Notation real_rows := (map real_entry).
Definition real_pair (pair : Q * Q) : R * R := (Q2R (fst pair), Q2R (snd pair)).
Definition real_change (change : Change Q) : Change R :=
  {| Change.rounding := Q2R (Change.rounding change);
     Change.drift := Q2R (Change.drift change);
     Change.alike := Change.alike change |}.

Notation real_cells := (map (option_map Q2R)).
Definition real_scale (scale : Scale Q) : Scale R :=
  let (kind, sigma, mismatch_divisor, resolution) := scale in
  Scale.Build_Scale R kind (Q2R sigma) (Q2R mismatch_divisor) (Q2R resolution).
Definition real_comparison (comparison : Comparison Q) : Comparison R :=
  match comparison with Skipped => Skipped | Mismatch => Mismatch | Values q x => Values (Q2R q) (Q2R x) end.
Definition real_condition (condition : Condition Q) : Condition R :=
  match condition with
  | Unconstrained => Unconstrained | Equal => Equal | Different => Different | Less => Less
  | Caliper width => Caliper (Q2R width)
  end.
Definition real_column (column : Column Q) : Column R :=
  {| Column.kind := Column.kind column;
     Column.resolution := Q2R (Column.resolution column);
     Column.importance := Q2R (Column.importance column);
     Column.condition := real_condition (Column.condition column) |}.
Definition real_options (options : Options Q) : Options R :=
  {| Options.metric := Options.metric options;
     Options.columns := map real_column (Options.columns options);
     Options.ddof := Options.ddof options |}.

(** * Arithmetic *)

Lemma run_integer z : Q2R (inject_Z z) = IZR z.
Proof. unfold Q2R. simpl. lra. Qed.

Lemma run_lowest_terms x : Q2R (Numbers.RationalNumbers.lowest_terms x) = Q2R x.
Proof.
  apply Qeq_eqR. destruct x as [n d]. unfold Numbers.RationalNumbers.lowest_terms, Qeq. cbn [Qnum Qden].
  destruct (Z.gcd_divide_l n (Zpos d)) as [a A], (Z.gcd_divide_r n (Zpos d)) as [b B].
  assert (Nonneg := Z.gcd_nonneg n (Zpos d)). revert A B Nonneg. generalize (Z.gcd n (Zpos d)).
  intros common A B Nonneg. assert (0 < common)%Z by (destruct common; lia). assert (0 < b)%Z by nia.
  rewrite A, B, !Z.div_mul, Z2Pos.id by lia. ring.
Qed.

Lemma run_div x y : Q2R (x / y) = Q2R x / Q2R y.
Proof.
  destruct (Qeq_dec y 0) as [Zero|]; [|now apply Q2R_div]. unfold Qdiv, Rdiv.
  rewrite Q2R_mult, (Qeq_eqR _ _ (Qinv_comp _ _ Zero)), (Qeq_eqR _ _ Zero).
  change (/ 0)%Q with 0%Q. now rewrite RMicromega.Q2R_0, Rinv_0.
Qed.

Lemma run_abs x : Q2R (Qabs x) = Rabs (Q2R x).
Proof.
  apply Qabs_case; intros Sign%Qle_Rle; rewrite RMicromega.Q2R_0 in Sign; rewrite ?Q2R_opp; split_Rabs; lra.
Qed.

Lemma run_leb x y : Qle_bool x y = Rle_bool (Q2R x) (Q2R y).
Proof. apply eq_true_iff_eq. rewrite Qle_bool_iff, leb_iff. split; [apply Qle_Rle | apply Rle_Qle]. Qed.

Lemma run_eqb x y : Rle_bool x y && Rle_bool y x = Req_bool x y.
Proof. destruct (Rle_bool_spec x y), (Rle_bool_spec y x), (Req_bool_spec x y); (easy || lra). Qed.

Lemma run_floor x : Qfloor x = Zfloor (Q2R x).
Proof.
  symmetry. apply Zfloor_imp. rewrite <- !run_integer.
  split; [apply Qle_Rle, Qfloor_le | apply Qlt_Rlt, Qlt_floor].
Qed.

Lemma run_if (test : bool) x y : Q2R (if test then x else y) = if test then Q2R x else Q2R y.
Proof. now destruct test. Qed.

Global Hint Rewrite run_integer run_lowest_terms Q2R_plus Q2R_minus Q2R_mult run_div run_abs
  run_leb negb_Rlt_bool run_eqb run_floor run_if @map_length : run.

(** Unfolds a definition on both sides, and moves [Q2R] inwards. *)
Ltac inwards := cbv beta zeta; autorewrite with run; try reflexivity.
Tactic Notation "run" reference(rational) reference(real) := intros; unfold rational, real; inwards.

(** * Lists *)

Lemma run_map {A B C D} (from : A -> B) (to : C -> D) f g items :
  (forall x, to (f x) = g (from x)) -> map to (map f items) = map g (map from items).
Proof. intros. rewrite !map_map. now apply map_ext. Qed.

Lemma run_filter {A B} (from : A -> B) p q items :
  (forall x, p x = q (from x)) -> map from (filter p items) = filter q (map from items).
Proof. intros. rewrite filter_map. f_equal. now apply filter_ext. Qed.

Lemma run_existsb {A B} (from : A -> B) p q items :
  (forall x, p x = q (from x)) -> existsb p items = existsb q (map from items).
Proof. intros Same. induction items; simpl; congruence. Qed.

Lemma run_forallb {A B} (from : A -> B) p q items :
  (forall x, p x = q (from x)) -> forallb p items = forallb q (map from items).
Proof. intros Same. induction items; simpl; congruence. Qed.

Lemma run_per_column {A B} (to : A -> B) f g width :
  (forall j, to (f j) = g j) -> map to (per_column width f) = per_column width g.
Proof. intros. unfold per_column. rewrite map_map. now apply map_ext. Qed.

Lemma run_cell j row : Q2R (Rational.cell j row) = cell j (reals row).
Proof. unfold Rational.cell, cell. now rewrite <- (map_nth Q2R), run_integer. Qed.

Lemma run_column j table : reals (Rational.column j table) = column j (map reals table).
Proof. apply run_map, run_cell. Qed.

Lemma run_cell_at j row : cell_at j (real_cells row) = option_map Q2R (cell_at j row).
Proof. apply (map_nth (option_map Q2R) row None). Qed.

Lemma run_present_values j table : reals (present_values j table) = present_values j (map real_cells table).
Proof.
  induction table as [|row table IH]; [easy|]. simpl. rewrite map_app, IH, run_cell_at. now destruct cell_at.
Qed.

Lemma run_len values : Q2R (Rational.len values) = len (reals values).
Proof. run Rational.len len. Qed.

Lemma run_square x : Q2R (Rational.square x) = square (Q2R x).
Proof. run Rational.square square. Qed.

Lemma run_fold f g start values :
  (forall x y, Q2R (f x y) = g (Q2R x) (Q2R y)) ->
  Q2R (fold_right f start values) = fold_right g (Q2R start) (reals values).
Proof. intros Same. induction values; simpl; congruence. Qed.

Lemma run_sum values : Q2R (Rational.sum values) = sum (reals values).
Proof. unfold sum. rewrite <- (run_integer 0). apply run_fold. intros. inwards. Qed.

Lemma run_lesser x y : Q2R (Rational.lesser x y) = lesser (Q2R x) (Q2R y).
Proof. run Rational.lesser lesser. Qed.

Lemma run_smallest values : Q2R (Rational.smallest values) = smallest (reals values).
Proof. unfold smallest. rewrite <- run_cell. apply run_fold, run_lesser. Qed.

Lemma run_largest values : Q2R (Rational.largest values) = largest (reals values).
Proof. unfold largest. rewrite <- run_cell. apply run_fold. run Rational.greater greater. Qed.

Lemma run_sorted values : reals (Rational.sorted values) = sorted (reals values).
Proof.
  induction values as [|x values IH]; simpl; [easy|]. rewrite <- IH. clear IH.
  induction (Rational.sorted values); simpl; [easy|]. rewrite run_leb. destruct Rle_bool; simpl; congruence.
Qed.

Global Hint Rewrite run_cell run_column run_len run_square run_sum run_lesser run_smallest run_largest
  run_sorted : run.

(** * Standardising *)

Lemma run_STEPS : Q2R Rational.STEPS = STEPS.
Proof. apply run_integer. Qed.

Lemma run_nearest_integer x : Rational.nearest_integer x = nearest_integer (Q2R x).
Proof. run Rational.nearest_integer nearest_integer. Qed.
Global Hint Rewrite run_STEPS run_nearest_integer : run.

Lemma run_float x : Q2R (Rational.float x) = Real.float (Q2R x).
Proof. run Rational.float Real.float. Qed.
Global Hint Rewrite run_float : run.

Lemma run_rounded_root x : Q2R (Rational.rounded_root x) = rounded_root (Q2R x).
Proof. run Rational.rounded_root rounded_root. Qed.

Lemma run_exact_mean values : Q2R (Rational.exact_mean values) = exact_mean (reals values).
Proof. run Rational.exact_mean exact_mean. Qed.
Global Hint Rewrite run_rounded_root run_exact_mean : run.

Lemma run_mean values : Q2R (Rational.mean values) = mean (reals values).
Proof. run Rational.mean mean. Qed.

Lemma run_variance values ddof : Q2R (Rational.variance values ddof) = variance (reals values) ddof.
Proof. run Rational.variance variance. do 2 f_equal. apply run_map. intros. inwards. Qed.

Lemma run_standard_deviation values ddof :
  Q2R (Rational.standard_deviation values ddof) = standard_deviation (reals values) ddof.
Proof. run Rational.standard_deviation standard_deviation. now rewrite run_variance. Qed.

Lemma run_is_constant values resolution :
  Rational.is_constant values resolution = is_constant (reals values) (Q2R resolution).
Proof. run Rational.is_constant is_constant. Qed.

Lemma run_transform value mu sigma :
  Q2R (Rational.transform value mu sigma) = transform (Q2R value) (Q2R mu) (Q2R sigma).
Proof. run Rational.transform transform. Qed.

Lemma run_inverse_transform reduced mu sigma :
  Q2R (Rational.inverse_transform reduced mu sigma) = inverse_transform (Q2R reduced) (Q2R mu) (Q2R sigma).
Proof. run Rational.inverse_transform inverse_transform. Qed.

Lemma run_divisor sigma importance :
  Q2R (Rational.divisor sigma importance) = divisor (Q2R sigma) (Q2R importance).
Proof. run Rational.divisor divisor. Qed.
Global Hint Rewrite run_standard_deviation run_is_constant run_divisor : run.

Lemma run_mismatch_divisor values importance standardised resolution :
  Q2R (Rational.compute_mismatch_divisor values importance standardised resolution) =
  compute_mismatch_divisor (reals values) (Q2R importance) standardised (Q2R resolution).
Proof. run Rational.compute_mismatch_divisor compute_mismatch_divisor. Qed.

(** * Distances *)

Lemma run_POWERS metric : Q2R (Rational.POWERS metric) = POWERS metric.
Proof. destruct metric; apply run_integer. Qed.

Lemma run_power metric x : Q2R (Rational.power metric x) = power metric (Q2R x).
Proof. destruct metric; run Rational.power power. Qed.

Lemma run_combine_terms metric terms :
  Q2R (Rational.combine_terms metric terms) = combine_terms metric (reals terms).
Proof.
  unfold combine_terms. rewrite <- (run_integer 0). apply run_fold.
  destruct metric; run Rational.greater greater.
Qed.

Lemma run_bound_input_error metric difference magnitude resolution :
  Q2R (Rational.bound_input_error metric difference magnitude resolution) =
    bound_input_error metric (Q2R difference) (Q2R magnitude) (Q2R resolution).
Proof. destruct metric; run Rational.bound_input_error bound_input_error. Qed.
Global Hint Rewrite run_POWERS run_power run_combine_terms run_bound_input_error : run.

Lemma run_compare_cells kind q x :
  compare_cells kind (option_map Q2R q) (option_map Q2R x) =
  real_comparison (Rational.compare_cells kind q x).
Proof. destruct kind, q, x; try reflexivity. simpl. inwards. now destruct Req_bool. Qed.

Lemma run_no_scale : real_scale Rational.no_scale = no_scale.
Proof. unfold Rational.no_scale, real_scale. inwards. Qed.

Lemma run_combine_columns metric scales query row part real_part :
  (forall j scale comparison,
     Q2R (part j scale comparison) = real_part j (real_scale scale) (real_comparison comparison)) ->
  Q2R (Rational.combine_columns metric scales query row part) =
  combine_columns metric (map real_scale scales) (real_cells query) (real_cells row) real_part.
Proof.
  intros Part. run Rational.combine_columns combine_columns. f_equal. apply run_per_column. intros j.
  rewrite Part, <- run_no_scale, map_nth, !run_cell_at, run_compare_cells. now destruct (nth j scales _).
Qed.

Lemma run_surrogate metric scales query row :
  Q2R (Rational.surrogate metric scales query row) =
  surrogate metric (map real_scale scales) (real_cells query) (real_cells row).
Proof.
  apply run_combine_columns.
  intros _ [] []; unfold Rational.compute_term, Rational.compute_difference_and_magnitude;
    cbn [fst Scale.sigma Scale.mismatch_divisor]; inwards. cbn [map]. inwards.
Qed.
Global Hint Rewrite run_surrogate : run.

Lemma run_distance metric scales query row :
  Q2R (Rational.distance metric scales query row) =
  distance metric (map real_scale scales) (real_cells query) (real_cells row).
Proof. destruct metric; run Rational.distance distance. Qed.

Lemma run_interval metric scales query row :
  real_ends (Rational.interval metric scales query row) =
  interval metric (map real_scale scales) (real_cells query) (real_cells row).
Proof.
  unfold Rational.interval, interval, Rational.interval_around, interval_around, real_ends,
    Rational.RELATIVE_TOLERANCE, Rational.INPUT_ERROR_CAP.
  cbn [low high]. inwards. erewrite run_combine_columns; [reflexivity|].
  intros _ [] []; unfold Rational.compute_input_error, Rational.compute_difference_and_magnitude; inwards.
Qed.

Lemma run_intervals metric scales train query :
  real_rows (Rational.intervals metric scales train query) =
  intervals metric (map real_scale scales) (map real_cells train) (real_cells query).
Proof.
  unfold Rational.intervals, intervals. rewrite map_length. generalize (seq 0 (length train)).
  induction train as [|row train IH]; intros [|i numbers]; try reflexivity.
  cbn [combine map]. now rewrite IH, <- run_interval.
Qed.

(** * Fitting *)

Lemma run_column_count options : column_count (real_options options) = column_count options.
Proof. apply map_length. Qed.

Lemma run_get_column options j :
  get_column (real_options options) j = real_column (Rational.get_column options j).
Proof.
  unfold Rational.get_column, get_column. rewrite <- (map_nth real_column). f_equal.
  unfold real_column. simpl. inwards.
Qed.

Lemma run_fit_scales options train :
  map real_scale (Rational.fit_scales options train) =
  fit_scales (real_options options) (map real_cells train).
Proof.
  unfold fit_scales. rewrite run_column_count. apply run_per_column. intros j.
  rewrite run_get_column, <- run_present_values.
  destruct (Rational.get_column options j) as [[] ? ? ?]; [..|apply run_no_scale];
    cbv [Rational.fit_scale real_scale is_standardised]; rewrite run_mismatch_divisor; inwards.
Qed.

Lemma run_is_eligible q x condition resolution :
  Rational.is_eligible q x condition resolution =
  is_eligible (option_map Q2R q) (option_map Q2R x) (real_condition condition) (Q2R resolution).
Proof.
  unfold Rational.is_eligible, is_eligible. generalize run_float. generalize Rational.float, Real.float.
  intros float real_float Float. destruct condition, q, x; cbv [option_map real_condition];
    repeat (rewrite ?Float; autorewrite with run); reflexivity.
Qed.

Lemma run_measured options train query :
  real_rows (Rational.measured options train query) =
  measured (real_options options) (map real_cells train) (real_cells query).
Proof.
  unfold Rational.measured, measured. rewrite <- run_fit_scales, <- run_intervals.
  apply run_filter. intros row.
  rewrite (map_nth real_cells train []). unfold satisfies_constraints. rewrite run_column_count.
  apply forallb_ext_in. intros j _. rewrite run_get_column, !run_cell_at. apply run_is_eligible.
Qed.

(** * The rule *)

Lemma run_numbers rows : map number (real_rows rows) = map number rows.
Proof. apply map_map. Qed.

Lemma run_lows (rows : list (Entry Q)) :
  reals (map (fun row : Entry Q => low row) rows) = map (fun row : Entry R => low row) (real_rows rows).
Proof. now apply run_map. Qed.

Lemma run_highs (rows : list (Entry Q)) :
  reals (map (fun row : Entry Q => high row) rows) = map (fun row : Entry R => high row) (real_rows rows).
Proof. now apply run_map. Qed.

Lemma run_without i rows : real_rows (without i rows) = without i (real_rows rows).
Proof. now apply run_filter. Qed.
Global Hint Rewrite run_lows run_highs run_without : run.

Lemma run_choice rows : Rational.choice rows = choice (real_rows rows).
Proof.
  unfold Rational.choice, choice. rewrite <- run_numbers. do 2 f_equal. apply run_filter. intros. inwards.
Qed.

Lemma run_nearest k : forall rows, Rational.nearest rows k = nearest (real_rows rows) k.
Proof.
  induction k as [|k IH]; intros [|row rows]; try reflexivity.
  cbn [Rational.nearest]. now rewrite IH, run_without, run_choice.
Qed.

Lemma run_within metric rows radius :
  Rational.within metric rows radius = within metric (real_rows rows) (Q2R radius).
Proof.
  unfold Rational.within, within, Rational.ranking, ranking. rewrite run_nearest, map_length.
  apply filter_ext. intros i. erewrite <- run_filter; [now apply run_existsb|]. intros. inwards.
Qed.

(** * Votes *)

Lemma run_voting_rows rows k : real_rows (Rational.voting_rows rows k) = voting_rows (real_rows rows) k.
Proof. apply run_filter. intros. inwards. Qed.

Lemma run_voters rows k : Rational.voters rows k = voters (real_rows rows) k.
Proof. unfold voters. now rewrite <- run_voting_rows, run_numbers. Qed.

Lemma run_members labels c rows :
  real_rows (Rational.members labels c rows) = members labels c (real_rows rows).
Proof. now apply run_filter. Qed.

Lemma run_weight metric weighted has_exact_match x :
  Q2R (Rational.weight metric weighted has_exact_match x) = weight metric weighted has_exact_match (Q2R x).
Proof.
  unfold Rational.weight, weight, Rational.ROOT_SCALE, ROOT_SCALE. generalize (2 ^ 2400)%Z. intros.
  destruct metric; inwards.
Qed.

Section Stages.
  Variables (lows highs : nat -> list Q) (real_lows real_highs : nat -> list R).
  Hypothesis Lows : forall c, reals (lows c) = real_lows c.
  Hypothesis Highs : forall c, reals (highs c) = real_highs c.

  Lemma run_most_votes weigh real_weigh classes :
    (forall x, Q2R (weigh x) = real_weigh (Q2R x)) ->
    Rational.most_votes weigh lows highs classes = most_votes real_weigh real_lows real_highs classes.
  Proof.
    intros Weigh. apply filter_ext. intros c. inwards. rewrite (run_map _ _ _ _ _ Weigh), Lows, map_map.
    do 2 f_equal. apply map_ext. intros. now rewrite run_sum, (run_map _ _ _ _ _ Weigh), Highs.
  Qed.

  Lemma run_one_rank leaders rank :
    Rational.nearer_voters lows highs leaders rank = nearer_voters real_lows real_highs leaders rank.
  Proof.
    unfold Rational.nearer_voters, nearer_voters.
    rewrite (filter_ext _ (fun c => rank <? length (real_highs c))%nat)
      by (intros; now rewrite <- Highs, map_length).
    destruct Nat.eqb; [easy|]. apply filter_ext. intros c. inwards. rewrite Lows, map_map.
    do 2 f_equal. apply map_ext. intros. now rewrite run_cell, Highs.
  Qed.

  Lemma run_nearer_voters ranks : forall leaders,
    fold_left (Rational.nearer_voters lows highs) ranks leaders =
    fold_left (nearer_voters real_lows real_highs) ranks leaders.
  Proof.
    induction ranks as [|rank ranks IH]; intros leaders; [easy|]. cbn [fold_left].
    now rewrite IH, run_one_rank.
  Qed.
End Stages.

Lemma run_finalists metric rows labels k weighted :
  Rational.finalists metric rows labels k weighted = finalists metric (real_rows rows) labels k weighted.
Proof.
  unfold Rational.finalists, finalists. rewrite <- run_voting_rows, map_length, map_map.
  assert (Sizes :
    forall c, length (Rational.members labels c rows) = length (members labels c (real_rows rows)))
    by (intros; now rewrite <- run_members, map_length).
  assert (Most :
    forall leaders, Rational.most_rows (fun c => length (Rational.members labels c rows)) leaders =
                                 most_rows (fun c => length (members labels c (real_rows rows))) leaders)
    by (intros; apply filter_ext; intros; now rewrite Sizes, (map_ext _ _ Sizes)).
  rewrite Most. f_equal. erewrite run_nearer_voters; [f_equal; apply run_most_votes|..];
    intros; cbv beta; try (now rewrite <- run_members; inwards).
  rewrite run_weight. f_equal. apply run_existsb. intros. inwards.
Qed.

Lemma run_elect metric rows labels k weighted :
  Rational.elect metric rows labels k weighted = elect metric (real_rows rows) labels k weighted.
Proof. unfold Rational.elect. now rewrite run_finalists. Qed.

(** * The certificate *)

Lemma run_drift metric values resolution importance :
  Q2R (Rational.drift metric values resolution importance) =
  drift metric (reals values) (Q2R resolution) (Q2R importance).
Proof.
  unfold Rational.drift, drift, Rational.PERTURBATION_FACTOR. inwards.
  now rewrite (run_map _ _ _ _ _ run_square).
Qed.

Lemma run_binade value : Q2R (Rational.compute_binade value) = compute_binade (Q2R value).
Proof. run Rational.compute_binade compute_binade. Qed.
Global Hint Rewrite run_drift run_binade : run.

Lemma run_bound_term_perturbation metric q x sigma resolution change :
  real_pair (Rational.bound_term_perturbation metric q x sigma resolution change) =
  bound_term_perturbation metric (Q2R q) (Q2R x) (Q2R sigma) (Q2R resolution) (real_change change).
Proof.
  cbv beta iota delta [Rational.bound_term_perturbation Rational.compute_difference_and_magnitude].
  cbv beta iota delta [bound_term_perturbation compute_difference_and_magnitude]. cbv zeta.
  set (shift := if _ && _ then _ else _ : Q). set (real_shift := if Req_bool _ _ && _ then _ else _).
  replace real_shift with (Q2R shift) by (unfold shift; inwards). clearbody shift.
  unfold real_pair. cbn [fst snd]. destruct metric; inwards.
Qed.

Lemma run_no_change : real_change Rational.no_change = no_change.
Proof. unfold real_change. simpl. inwards. Qed.

Lemma run_margin metric scales changes query row :
  Q2R (Rational.margin metric scales changes query row) =
  margin metric (map real_scale scales) (map real_change changes) (real_cells query) (real_cells row).
Proof.
  unfold Rational.margin, margin, Rational.MARGIN_FACTOR. inwards. apply f_equal.
  apply f_equal2; apply run_combine_columns; intros j [] []; try apply run_integer;
    cbn [bound_perturbation real_comparison real_scale Scale.sigma Scale.resolution];
    now rewrite <- run_no_change, map_nth, <- run_bound_term_perturbation.
Qed.

Lemma run_is_stable margins real_margins k :
  (forall i, Q2R (margins i) = real_margins i) ->
  forall rows, Rational.is_stable rows margins k = is_stable (real_rows rows) real_margins k.
Proof.
  intros Margins. induction k as [|k IH]; intros rows; [easy|]. cbn [Rational.is_stable is_stable].
  set (chosen := lowest _). set (real_chosen := lowest _). replace real_chosen with chosen.
  - assert (Find : forall i, find (fun row => number row =? i)%nat (real_rows rows) =
                             option_map real_entry (find (fun row => number row =? i)%nat rows)).
    { clear. induction rows as [|row rows IH]; simpl; intros; [easy|]. now destruct Nat.eqb. }
    rewrite Find. destruct (find _ rows) as [first|]; [|easy]. cbn [option_map]. rewrite IH, <- run_without.
    erewrite (run_existsb real_entry); [reflexivity|]. intros. inwards. now rewrite !Margins.
  - unfold chosen, real_chosen. rewrite <- run_numbers. do 2 f_equal. apply run_filter. intros. inwards.
    rewrite Margins. do 2 f_equal. apply run_map. intros. inwards. now rewrite Margins.
Qed.

Section Margins.
  Variables (margins : nat -> Q) (real_margins : nat -> R).
  Hypothesis Margins : forall i, Q2R (margins i) = real_margins i.

  Lemma run_sorted_lows rows sign :
    reals (Rational.sort_endpoints rows margins low sign) =
    sort_endpoints (real_rows rows) real_margins low sign.
  Proof.
    run Rational.sort_endpoints sort_endpoints. f_equal. apply run_map. intros. inwards. now rewrite Margins.
  Qed.

  Lemma run_sorted_highs rows sign :
    reals (Rational.sort_endpoints rows margins high sign) =
    sort_endpoints (real_rows rows) real_margins high sign.
  Proof.
    run Rational.sort_endpoints sort_endpoints. f_equal. apply run_map. intros. inwards. now rewrite Margins.
  Qed.

  Lemma run_are_voters_stable rows k :
    Rational.are_voters_stable rows margins k = are_voters_stable (real_rows rows) real_margins k.
  Proof.
    unfold Rational.are_voters_stable, are_voters_stable.
    replace (possible_voters _ _ _) with (real_rows (Rational.possible_voters rows margins k)).
    - rewrite map_length. f_equal. apply run_forallb. intros. inwards. now rewrite Margins, run_sorted_highs.
    - apply run_filter. intros. inwards. now rewrite Margins, run_sorted_highs.
  Qed.

  Lemma run_is_class_stable rows labels k :
    Rational.is_class_stable rows margins labels k = is_class_stable (real_rows rows) real_margins labels k.
  Proof.
    unfold Rational.is_class_stable, is_class_stable. rewrite run_are_voters_stable. f_equal.
    rewrite <- run_voting_rows, map_length, map_map. set (voting := Rational.voting_rows rows k).
    assert (Lows := fun sign c => run_sorted_lows (Rational.members labels c voting) sign).
    assert (Highs := fun sign c => run_sorted_highs (Rational.members labels c voting) sign).
    setoid_rewrite run_members in Lows. setoid_rewrite run_members in Highs.
    rewrite (run_most_votes _ _ _ _ (Lows _) (Highs _) _ (fun _ => 1)) by (intros; apply run_integer).
    cbn [real_entry number]. set (leaders := most_votes _ _ _ _). clearbody leaders. revert leaders.
    induction (seq 0 (length rows)) as [|rank ranks IH]; intros leaders; [reflexivity|].
    cbn [Rational.is_tie_break_stable is_tie_break_stable].
    rewrite IH, (run_one_rank _ _ _ _ (Lows _) (Highs _)). f_equal. apply forallb_ext_in. intros c _.
    erewrite filter_ext; [apply forallb_ext_in|]; intros; cbv beta.
    - inwards. now rewrite Lows, Highs.
    - now rewrite <- Highs, map_length.
  Qed.
End Margins.

Lemma run_fit_changes options train :
  map real_change (Rational.fit_changes options train) =
  fit_changes (real_options options) (map real_cells train).
Proof.
  unfold fit_changes. rewrite run_column_count. apply run_per_column. intros j.
  rewrite run_get_column, <- run_present_values. unfold Rational.fit_change, fit_change.
  cbn [real_column Column.kind]. destruct is_standardised; [|apply run_no_change].
  unfold real_change. cbn [Change.rounding Change.drift Change.alike]. inwards.
Qed.

Lemma run_compute_margins options train query i :
  Q2R (Rational.compute_margins options train query i) =
  compute_margins (real_options options) (map real_cells train) (real_cells query) i.
Proof.
  unfold Rational.compute_margins, compute_margins.
  rewrite <- (map_nth Q2R), run_integer, <- run_fit_scales, <- run_fit_changes.
  apply (f_equal (fun margins => nth i margins 0)), run_map. intros. apply run_margin.
Qed.

Lemma run_can_certify options train :
  Rational.can_certify options train = can_certify (real_options options) (map real_cells train).
Proof.
  unfold can_certify. rewrite <- run_fit_changes. apply (f_equal2 andb); apply run_forallb.
  - intros. unfold Rational.MAX_SCALE_PERTURBATION. inwards.
  - now intros [? ? ? []].
Qed.

Lemma run_is_list_certified options train query k :
  Rational.is_list_certified options train query k =
  is_list_certified (real_options options) (map real_cells train) (real_cells query) k.
Proof.
  unfold is_list_certified. rewrite <- run_can_certify, <- run_measured. apply (f_equal (andb _)).
  apply run_is_stable, run_compute_margins.
Qed.

Lemma run_are_voters_certified options train query k :
  Rational.are_voters_certified options train query k =
  are_voters_certified (real_options options) (map real_cells train) (real_cells query) k.
Proof.
  unfold are_voters_certified. rewrite <- run_can_certify, <- run_measured. apply (f_equal (andb _)).
  apply run_are_voters_stable, run_compute_margins.
Qed.

Lemma run_is_class_certified options train query labels k :
  Rational.is_class_certified options train query labels k =
  is_class_certified (real_options options) (map real_cells train) (real_cells query) labels k.
Proof.
  unfold is_class_certified. rewrite <- run_can_certify, <- run_measured. apply (f_equal (andb _)).
  apply run_is_class_stable, run_compute_margins.
Qed.
