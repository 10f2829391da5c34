from chainflow.cli import main

main(prog_name="chainflow")
