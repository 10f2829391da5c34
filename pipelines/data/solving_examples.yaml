- question: Joe picks 18 limes and Eva picks 24. They fill bags of 6. How many bags do they fill?
  previous: Nothing yet.
  item: How many limes do they pick in total?
  reply: The total number of limes is 18 + 24 = 42.
- question: Joe picks 18 limes and Eva picks 24. They fill bags of 6. How many bags do they fill?
  previous: The total number of limes is 18 + 24 = 42.
  item: How many bags of 6 do they fill?
  reply: The number of bags is 42 / 6 = 7.
- question: Ann buys 4 packs with 9 cards in each pack. She loses 5 cards. How many cards does she have?
  previous: Nothing yet.
  item: How many cards are in 4 packs of 9?
  reply: The number of cards in 4 packs is 4 * 9 = 36.
- question: Ann buys 4 packs with 9 cards in each pack. She loses 5 cards. How many cards does she have?
  previous: The number of cards in 4 packs is 4 * 9 = 36.
  item: How many cards are left after she loses 5?
  reply: The number of cards left is 36 - 5 = 31.
- question: Carl had 25 pencils. He lost 7 and then bought 12. How many pencils does he have now?
  previous: Nothing yet.
  item: How many pencils are left after he lost 7?
  reply: The number of pencils left is 25 - 7 = 18.
- question: Carl had 25 pencils. He lost 7 and then bought 12. How many pencils does he have now?
  previous: The number of pencils left is 25 - 7 = 18.
  item: How many pencils does he have after buying 12?
  reply: The total number of pencils is 18 + 12 = 30.
