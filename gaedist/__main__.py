from gaedist.cli import main

main()
