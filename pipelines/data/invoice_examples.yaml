- text: "My bill for order A-615204 shows a rug for $75 and a mat for $12.50, so $87.50 in all."
  reply: '{"order_id": "A-615204", "items": [{"name": "rug", "amount": 75}, {"name": "mat", "amount": 12.50}], "total": 87.50}'
- text: "You took $22 for one umbrella at $22. The order is A-771930."
  reply: '{"order_id": "A-771930", "items": [{"name": "umbrella", "amount": 22}], "total": 22}'
