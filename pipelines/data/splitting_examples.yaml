# Each part carries just the facts that it needs.
- question: Ann buys 4 packs with 9 cards in each pack. She loses 5 cards. How many cards does she have?
  reply: '["Ann buys 4 packs with 9 cards in each pack. How many cards is that?", "She loses 5 cards. How many cards does she have?"]'
- question: Joe picks 18 limes and Eva picks 24. They fill bags of 6. How many bags do they fill?
  reply: '["Joe picks 18 limes and Eva picks 24. How many limes is that?", "They fill bags of 6. How many bags do they fill?"]'
- question: Dev paid $52 for 4 posters. How much did each poster cost?
  reply: '["Dev paid $52 for 4 posters. How much did each poster cost?"]'
- question: Carl had 25 pencils. He lost 7 and then bought 12. How many pencils does he have now?
  reply: '["Carl had 25 pencils. He lost 7. How many pencils are left?", "He then bought 12. How many pencils does he have now?"]'
