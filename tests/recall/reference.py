"""Prints reference.jsonl: texts, with their vectors by sentence-transformers."""

import json

from sentence_transformers import SentenceTransformer

TEXTS = [
    "We use Diesel for all database access.",
    "error[E0277]: `Rc<RefCell<T>>` can't be sent\tbetween threads\r\n(src/db/pool.rs:42)",
    "Zażółć gęślą jaźń, naïve CAFÉ, 验证用户身份失败 😀",
    "x",
    " ".join(
        f"Step {number} is past the model's length at last." for number in range(40)
    ),
]

model = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
for text in TEXTS:
    vector = [round(float(value), 6) for value in model.encode(text)]
    print(json.dumps({"text": text, "vector": vector}, ensure_ascii=False))
