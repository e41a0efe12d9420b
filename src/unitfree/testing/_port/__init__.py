"""Run the test vectors and the properties against a program in any language, through the line protocol.

`process` exchanges lines with the child process, and `client` decides which requests to send.
"""
