"""Writers of tables and annotation exports for the reader tests. Entities are (start, end, type)."""

import csv
import io
import json
import zipfile

import openpyxl

FIRE = "The <e1>fire</e1> was caused by <e2>fuel</e2>."


def get_mentions(example):
    return example.text[example.head.start : example.head.end], example.text[example.tail.start : example.tail.end]


def get_triples(examples):
    return [(*get_mentions(example), example.label) for example in examples]


def find_entities(text, *mentions, entity_type="THING"):
    return [(text.index(mention), text.index(mention) + len(mention), entity_type) for mention in mentions]


def format_delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def format_json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def create_workbook(*sheets):
    workbook, data = openpyxl.Workbook(write_only=True), io.BytesIO()
    for number, rows in enumerate(sheets):
        sheet = workbook.create_sheet(f"s{number}")
        for row in rows:
            sheet.append(row)
    workbook.save(data)
    return data.getvalue()


def create_zip(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def create_doccano(text, entities, relations):
    return {
        "text": text,
        "entities": [
            {"id": index + 10, "start_offset": start, "end_offset": end, "label": entity_type}
            for index, (start, end, entity_type) in enumerate(entities)
        ],
        "relations": [{"from_id": head + 10, "to_id": tail + 10, "type": label} for head, tail, label in relations],
    }


def create_prodigy(text, entities, relations, answer="accept"):
    spans = [{"start": start, "end": end, "label": entity_type} for start, end, entity_type in entities]
    links = [{"head_span": spans[head], "child_span": spans[tail], "label": label} for head, tail, label in relations]
    return {"text": text, "spans": spans, "relations": links, "answer": answer}


def create_label_studio(text, entities, relations, mentions=None, field="text", direction="right"):
    values = [{"start": start, "end": end, "labels": [entity_type]} for start, end, entity_type in entities]
    for value, mention in zip(values, mentions or (), strict=False):
        value["text"] = mention
    results = [
        {"type": "relation", "from_id": str(head), "to_id": str(tail), "direction": direction, "labels": [label]}
        for head, tail, label in relations
    ]
    results += [{"id": str(index), "type": "labels", "to_name": field, "value": v} for index, v in enumerate(values)]
    return {"data": {field: text}, "annotations": [{"result": results}]}


def create_document_record(text, entities, relations):
    return {
        "text": text,
        "entities": [{"start": start, "end": end, "type": entity_type} for start, end, entity_type in entities],
        "relations": [{"head": head, "tail": tail, "label": label} for head, tail, label in relations],
    }


def format_brat(entities, relations, mentions):
    lines = [
        f"T{index}\t{entity_type} {start} {end}\t{mention}"
        for index, ((start, end, entity_type), mention) in enumerate(zip(entities, mentions, strict=True))
    ]
    lines += [f"R{index}\t{label} Arg1:T{head} Arg2:T{tail}" for index, (head, tail, label) in enumerate(relations)]
    return "\n".join(lines) + "\n"
