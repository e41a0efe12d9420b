"""The line protocol of docs/porting.md: its messages, its reference server and its test vectors."""
