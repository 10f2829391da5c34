- question: Ann had 30 pears. She ate 4 and sold 11. How many pears are left?
  reply: '["How many pears are left after she ate 4?", "How many pears are left after she sold 11?"]'
