(* Floats and tables, as the line protocol writes them. *)

let write_float value = Printf.sprintf "%016Lx" (Int64.bits_of_float value)
let read_number words = Scanf.bscanf words " %d" Fun.id
let read_float words = Scanf.bscanf words " %Lx" Int64.float_of_bits

let read_table words =
  let rows = read_number words in
  let columns = read_number words in
  List.init rows (fun _ -> List.init columns (fun _ -> read_float words))

let fraction value =
  let exact = Q.of_float value in
  { Extracted.qnum = Q.num exact; qden = Q.den exact }

let fractions = List.map (List.map fraction)

let answer_each_line reply =
  try
    while true do
      print_endline (reply (Scanf.Scanning.from_string (read_line ())))
    done
  with End_of_file -> ()
