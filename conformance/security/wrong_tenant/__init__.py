"""Each operation of each protocol, tried by those who may not and then by one who may."""
