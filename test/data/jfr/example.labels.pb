


	routecheckout	GET /