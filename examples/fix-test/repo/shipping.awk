# Shipping costs 5, and is free for an order of 50 or more.
{ print ($1 > 50) ? 0 : 5 }
