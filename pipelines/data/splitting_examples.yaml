- question: Ann buys 4 packs with 9 cards in each pack. She loses 5 cards. How many cards does she have?
  reply: '["How many cards are in 4 packs of 9?", "How many cards are left after she loses 5?"]'
- question: Sam has 26 marbles and Kate has 39 marbles. How many marbles do they have in all?
  reply: '["How many marbles do they have in all?"]'
- question: Joe picks 18 limes and Eva picks 24. They fill bags of 6. How many bags do they fill?
  reply: '["How many limes do they pick in total?", "How many bags of 6 do they fill?"]'
- question: Dev paid $52 for 4 posters. How much did each poster cost?
  reply: '["How much did each poster cost?"]'
- question: Carl had 25 pencils. He lost 7 and then bought 12. How many pencils does he have now?
  reply: '["How many pencils are left after he lost 7?", "How many pencils does he have after buying 12?"]'
