(* The textbook formulas in plain floats, which is enough for the level `invariant`:

     unitfree check -- ocaml docs/ports/textbook.ml *)

exception Refused of string

(* The mathematics. A table is an array of rows, and a missing cell is NaN. *)

type parameters = { mu : float; sigma : float }

let sum = Array.fold_left ( +. ) 0.
let square x = x *. x
let drop_missing cells = Array.of_list (List.filter (fun x -> not (Float.is_nan x)) (Array.to_list cells))

let is_constant column =
  let low = Array.fold_left min infinity column and high = Array.fold_left max neg_infinity column in
  high -. low <= 0x1p-51 *. (Float.abs high +. Float.abs low)

let fit_column ddof cells =
  let column = drop_missing cells in
  let n = Array.length column in
  if n <= ddof then raise (Refused "too few rows");
  if is_constant column then raise (Refused "constant column");
  let mu = sum column /. float n in
  { mu; sigma = sqrt (sum (Array.map (fun x -> square (x -. mu)) column) /. float (n - ddof)) }

let fit ddof train = Array.mapi (fun j _ -> fit_column ddof (Array.map (fun row -> row.(j)) train)) train.(0)
let reduce parameters point = Array.map2 (fun { mu; sigma } x -> (x -. mu) /. sigma) parameters point

(* A metric maps the scaled differences of a pair to its distance. *)
let euclidean differences = sqrt (sum (Array.map square differences))
let manhattan = sum
let chebyshev = Array.fold_left max 0.

(* The scaled differences of one column. There are none if the query cell [q] is missing. If only the row
   cell [x] is missing, there are the two of a one-hot mismatch. *)
let compute_differences { sigma; _ } q x =
  if Float.is_nan q then [||] else if Float.is_nan x then [| 1.; 1. |] else [| Float.abs (q -. x) /. sigma |]

(* Returns the (distance, row index) pairs of [train], nearest to [query] first. *)
let rank_rows metric parameters train query =
  if drop_missing query = [||] then raise (Refused "a query has no cell");
  let measure_row index row =
    let compare_cells j = compute_differences parameters.(j) query.(j) row.(j) in
    (metric (Array.concat (List.init (Array.length row) compare_cells)), index)
  in
  List.sort compare (Array.to_list (Array.mapi measure_row train))

let select_nearest k rows =
  if k < 1 || k > List.length rows then raise (Refused "k is out of range");
  List.filteri (fun rank _ -> rank < k) rows

let select_within radius rows =
  if radius < 0. then raise (Refused "a radius is negative");
  List.filter (fun (distance, _) -> distance <= radius) rows

let select_voters k rows = select_within (fst (List.nth (select_nearest k rows) (k - 1))) rows
let sum_by get_value rows = List.fold_left (fun total row -> total +. get_value row) 0. rows
let regress targets voters = sum_by (fun (_, index) -> targets.(index)) voters /. float (List.length voters)

(* [voters] is sorted by distance, so of classes with equal scores the one with the nearest voter wins. *)
let classify weighted labels voters =
  let voters = if weighted && fst (List.hd voters) = 0. then select_within 0. voters else voters in
  let get_weight (distance, _) = if weighted && distance > 0. then 1. /. distance else 1. in
  let score_class label = sum_by get_weight (List.filter (fun (_, index) -> labels.(index) = label) voters) in
  let choose_class best label = if score_class label > score_class best then label else best in
  let classes = List.map (fun (_, index) -> labels.(index)) voters in
  List.fold_left choose_class (List.hd classes) classes

(* The protocol. Each `let` fixes the order in which the words are read. *)

let read_int () = Scanf.scanf " %d" Fun.id
let read_float () = Scanf.scanf " %Lx" Int64.float_of_bits
let to_hex x = Printf.sprintf "%016Lx" (Int64.bits_of_float x)

let read_table () =
  let row_count = read_int () in
  let column_count = read_int () in
  Array.init row_count (fun _ -> Array.init column_count (fun _ -> read_float ()))

let read_column () = Array.map (fun row -> row.(0)) (read_table ())

let format_rows map_row rows =
  List.concat_map (fun row -> List.map to_hex (Array.to_list (map_row row))) (Array.to_list rows)

let format_indices rows = List.map (fun (_, index) -> string_of_int index) rows
let format_with_length rows = string_of_int (List.length rows) :: format_indices rows

(* Concatenates the words that [format_result] returns for each query's index and ranked rows. *)
let run_search metric ddof train queries format_result =
  let parameters = fit ddof train in
  let search_query i query = format_result i (rank_rows metric parameters train query) in
  List.concat (List.mapi search_query (Array.to_list queries))

let k_operations =
  [ "nearest"; "distances"; "others"; "voters"; "classify"; "regress"; "manhattan"; "chebyshev" ]
  @ [ "gaps"; "gaps-manhattan"; "gaps-chebyshev" ]

let handle_k_operation operation =
  let ddof = read_int () in
  let k = read_int () in
  let weighted = operation = "classify" && read_int () <> 0 in
  let train = read_table () in
  let queries = if operation = "others" then train else read_table () in
  let targets = if operation = "classify" || operation = "regress" then read_column () else [||] in
  let metric =
    match operation with
    | "manhattan" | "gaps-manhattan" -> manhattan
    | "chebyshev" | "gaps-chebyshev" -> chebyshev
    | _ -> euclidean
  in
  run_search metric ddof train queries (fun i rows ->
      match operation with
      | "distances" -> List.map (fun (distance, _) -> to_hex distance) (select_nearest k rows)
      | "others" -> format_indices (select_nearest k (List.filter (fun (_, index) -> index <> i) rows))
      | "voters" -> format_with_length (List.sort (fun (_, a) (_, b) -> compare a b) (select_voters k rows))
      | "classify" -> [ to_hex (classify weighted targets (select_voters k rows)) ]
      | "regress" -> [ to_hex (regress targets (select_voters k rows)) ]
      | _ -> format_indices (select_nearest k rows))

let handle_operation = function
  | "hello" ->
      if read_int () <> 3 then raise (Refused "unknown version");
      (* The limits keep the check of this interpreted script short. *)
      [ "echo"; "reduce"; "within" ] @ k_operations @ [ "columns=24"; "work=2000" ]
  | "echo" -> format_rows (Array.map Float.neg) (read_table ())
  | "reduce" ->
      let ddof = read_int () in
      let train = read_table () in
      let points = read_table () in
      format_rows (reduce (fit ddof train)) points
  | "within" ->
      let ddof = read_int () in
      let train = read_table () in
      let queries = read_table () in
      let radii = read_column () in
      let format_result i rows = format_with_length (select_within radii.(i) rows) in
      run_search euclidean ddof train queries format_result
  | operation when List.mem operation k_operations -> handle_k_operation operation
  | operation -> failwith ("unknown operation " ^ operation)

let rec serve_requests () =
  match Scanf.scanf " %s" Fun.id with
  | "" -> ()
  | operation ->
      let reply = try "ok" :: handle_operation operation with Refused reason -> [ "refused"; reason ] in
      (* print_endline flushes. *)
      print_endline (String.concat " " reply);
      serve_requests ()

let () = serve_requests ()
