"""What all compiled kernels share.

A kernel may call kernels of its own file or of this package, and no others: the key of the disk
cache covers only those source files.
"""
