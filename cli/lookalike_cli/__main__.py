from lookalike_cli.main import main

main()
