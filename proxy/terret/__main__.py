from terret.cli.main import main

main()
