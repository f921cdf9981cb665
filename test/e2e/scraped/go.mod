module fornax/scraped

go 1.19
