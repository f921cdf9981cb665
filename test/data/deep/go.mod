module deep

go 1.23
