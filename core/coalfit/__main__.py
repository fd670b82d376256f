from coalfit.cli import main

main()
