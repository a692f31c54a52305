from rankspark.cli.main import main

main()
