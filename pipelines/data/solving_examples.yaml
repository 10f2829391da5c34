- previous: Nothing yet.
  item: Joe picks 18 limes and Eva picks 24. How many limes is that?
  reply: The total number of limes is 18 + 24 = 42.
- previous: The total number of limes is 18 + 24 = 42.
  item: They fill bags of 6. How many bags do they fill?
  reply: The number of bags is 42 / 6 = 7.
- previous: Nothing yet.
  item: Carl had 25 pencils. He lost 7. How many pencils are left?
  reply: The number of pencils left is 25 - 7 = 18.
- previous: The number of pencils left is 25 - 7 = 18.
  item: He then bought 12. How many pencils does he have now?
  reply: The total number of pencils is 18 + 12 = 30.
- previous: Nothing yet.
  item: Ann buys 4 packs with 9 cards in each pack. How many cards is that?
  reply: The number of cards in 4 packs is 4 * 9 = 36.
- previous: The number of cards in 4 packs is 4 * 9 = 36.
  item: She loses 5 cards. How many cards does she have?
  reply: The number of cards left is 36 - 5 = 31.
