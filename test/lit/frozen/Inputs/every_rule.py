"""Selects under a table, for ops of any shape and of each of its types.

Prints each rule and type that gave no entry with the rule's strategy, and a count.
"""

import re
import subprocess
import sys

SVD = """
func.func @NAME(%a: memref<?x?x?xT>, %s: memref<?x?xREAL>, %info: memref<?xi32>) {
  gems.svd ins(%a : memref<?x?x?xT>) outs(%s, %info : memref<?x?xREAL>, memref<?xi32>)
  return
}"""
FACTORS = """
func.func @NAME(%a: memref<?x?x?xT>, %u: memref<?x?x?xT>, %s: memref<?x?xREAL>,
    %vh: memref<?x?x?xT>, %info: memref<?xi32>) {
  gems.svd ins(%a : memref<?x?x?xT>) outs(%u, %s, %vh, %info
      : memref<?x?x?xT>, memref<?x?xREAL>, memref<?x?x?xT>, memref<?xi32>)
  return
}"""
CUMPROD = """
func.func @NAME(%x: tensor<?x?xT>, %y: tensor<?x?xT>) -> tensor<?x?xT> {
  %r = gems.cumprod ins(%x : tensor<?x?xT>) outs(%y : tensor<?x?xT>) dim(1)
      -> tensor<?x?xT>
  return %r : tensor<?x?xT>
}"""


def opt(*words, text=None):
    command = ["gems-opt", "--mlir-print-local-scope", *words]
    return subprocess.check_output(command, input=text, text=True)


table = sys.argv[1]
rules = re.findall(r'gems.rule "(\w+)" \[(.*)\] (.*) -> (.*)', opt(table))
functions, expected = {}, []
for label, types, shapes, strategy in rules:
    kinds = {"values": SVD} | ({} if "vectors = 0" in shapes else {"svd": FACTORS})
    for kind, text in ({"scan": CUMPROD} if "_scan<" in strategy else kinds).items():
        for element in types.split(", "):
            name = kind + "_" + re.sub(r"\W", "", element)
            real = re.sub("complex<(.*)>", r"\1", element)
            typed = text.replace("REAL", real).replace("xT", f"x{element}")
            functions[name] = typed.replace("NAME", name)
            expected.append((f"{name}_{label}", strategy))

passes = "--gems-classify", f"--gems-select-strategy=table={table}"
selected = opt(*passes, text="".join(functions.values()))
entries = re.findall(r'func @(\w+)\(.*description = "#[^#]* (#[^"]*)"', selected)
for missing in sorted(set(expected) - set(entries)):
    print("missing", *missing)
print(len(rules), "rules,", len(expected), "entries")
